"""The nodes of a tree, each with its part of the graph, and the concepts of single words."""

import dataclasses
import re
from collections.abc import Iterable, Sequence

from lvae_jax.semantics.amr.graph import Concept, string_constant
from lvae_jax.semantics.amr.numbers import number_value, ordinal
from lvae_jax.semantics.morphology import in_lexicon, lemma
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_table

PRONOUNS = word_table(
    i="i me my mine myself",
    you="you your yours yourself yourselves u",
    he="he him his himself",
    she="she her hers herself",
    it="it its itself",
    we="we us our ours ourselves 's",
    they="they them their theirs themselves",
)
_SYNONYMS = word_table(
    this="these", that="those", person="people", ever="never", possible_01="possible able"
)
_MODIFIER_ROLES = word_table(
    degree="very too so quite more most less least rather extremely enough somewhat completely",
    time="now then today tomorrow yesterday tonight soon always already ever once later early "
    "sometimes yet finally recently suddenly immediately forever ago before",
    frequency="often rarely seldom twice",
    location="here there everywhere somewhere anywhere elsewhere nearby home abroad",
    direction="away back forward up down ahead",
    quant="many much few several",
)
_EXPRESSIONS = word_table(
    degree="at-all",
    time="at-once at-last at-first no-longer",
    mod="at-least of-course in-fact after-all all-right as-well",
)
_WH_ROLES = {"where": "location", "when": "time", "how": "manner", "why": "cause"}
_FUNCTION_WORDS = frozenset({"a", "an", "the", "not", "'s"})
_FUNCTION_TAGS = frozenset({"CC", "EX", "HYPH", "IN", "LS", "MD", "NFP", "POS", "TO", "SYM"})
# Where the commonest sense in the English Web Treebank's PropBank frames is not the first.
_SENSES = word_table(
    _02="add address appear apply appreciate ask assume bear bother call consider develop do "
    "execute fix follow gain go head keep lose make meet miss order pose prepare raise recall save "
    "set shoot spend suppose taste tend trust worry",
    _03="book have lead",
    _04="join reference",
    _05="pass",
    _11="leave",
)
_VERB_ENDINGS = [
    *[("ication", "y"), ("ation", "e"), ("ation", ""), ("ition", "e"), ("ssion", "t")],
    *[("sion", "de"), ("ion", "e"), ("ion", ""), ("ment", ""), ("ance", ""), ("ence", "")],
    *[("ance", "e"), ("al", "e"), ("ure", ""), ("ery", "er")],
]
_SYMBOL = re.compile(r"[^\W_][\w.'&+-]*")


@dataclasses.dataclass(frozen=True)
class Subgraph:
    """The part of the graph that a constituent stands for."""

    top: Concept
    """The concept that a larger phrase points to."""
    heads: tuple[Concept, ...]
    """The concepts that take the arguments: each conjunct, or the verb below a modal."""
    role: str = ""
    """How it modifies a larger phrase, if its own words say so."""

    @classmethod
    def of(cls, concept: Concept, role: str = "") -> "Subgraph":
        return cls(concept, (concept,), role)

    @property
    def anchor(self) -> Concept:
        """The concept that takes the modifiers."""
        return self.heads[0] if len(self.heads) == 1 else self.top

    def as_role(self, role: str) -> "Subgraph":
        return dataclasses.replace(self, role=role)


@dataclasses.dataclass(eq=False)
class Constituent:
    """A node of the tree, with its span, its parent and the subgraph that is its `meaning`."""

    label: str
    start: int = 0
    end: int = 0
    children: list["Constituent"] = dataclasses.field(default_factory=list)
    parent: "Constituent | None" = None
    word: str = ""
    """Empty above the parts of speech, as is the lemma."""
    lemma: str = ""
    meaning: Subgraph | None = None
    is_copula: bool = False

    def is_a(self, *prefixes: str) -> bool:
        return self.label.startswith(prefixes)

    @property
    def leaves(self) -> list["Constituent"]:
        return [self] if self.word else [x for child in self.children for x in child.leaves]

    @property
    def first_leaf(self) -> "Constituent":
        phrase = self
        while phrase.children:
            phrase = phrase.children[0]
        return phrase

    @property
    def last_leaf(self) -> "Constituent":
        phrase = self
        while phrase.children:
            phrase = phrase.children[-1]
        return phrase


def constituents_of(tree: Tree) -> list[Constituent]:
    """Every node, children before their parent and so the root last."""
    ordered: list[Constituent] = []
    position = 0

    def visit(node: Tree, parent: Constituent | None) -> Constituent:
        nonlocal position
        phrase = Constituent(node.label, position, parent=parent)
        if node.is_preterminal:
            phrase.word = str(node.children[0])
            phrase.lemma = lemma(phrase.word, node.label).lower()
            position += 1
        for branch in node.branches:
            phrase.children.append(visit(branch, phrase))
        phrase.end = position
        ordered.append(phrase)
        return phrase

    visit(tree, None)
    return ordered


def first_labelled(phrases: Iterable[Constituent], *prefixes: str) -> Constituent | None:
    """The first phrase that means something and whose label starts with one of the prefixes."""
    return next((x for x in phrases if x.meaning and x.is_a(*prefixes)), None)


def head_of(phrases: Sequence[Constituent], *preferences: tuple[str, ...]) -> Constituent | None:
    """The first phrase of the most preferred kind there is, or else the first of any kind."""
    return next(
        (x for kinds in (*preferences, ("",)) if (x := first_labelled(phrases, *kinds))), None
    )


def word_meaning(leaf: Constituent) -> Subgraph | None:
    """The subgraph of one word; None for punctuation and function words."""
    word, tag = leaf.lemma, leaf.label
    if tag.startswith("PRP") and word in PRONOUNS:
        return Subgraph.of(Concept(PRONOUNS[word]), "poss" if tag == "PRP$" else "")
    if word == "°":
        return Subgraph.of(Concept("degree"))
    if word == "≠":
        return Subgraph.of(Concept("equal-01", subject_role="ARG1").set("polarity", "-"))
    if tag in _FUNCTION_TAGS or not any(map(str.isalnum, word)):
        return None
    if word in _FUNCTION_WORDS and not tag.startswith("NN"):
        return None
    if tag.startswith("W"):
        return Subgraph.of(Concept("amr-unknown"), _WH_ROLES.get(word, "poss" * (word == "whose")))
    stands_alone = leaf.parent and len(leaf.parent.children) == 1 and leaf.parent.is_a("NP")
    if word == "one" and stands_alone:
        return Subgraph.of(Concept("one"))
    if (tag == "CD" or word[0] == "-") and (value := number_value(word)) is not None:
        return Subgraph.of(Concept(value, is_constant=True), "quant")
    if tag == "JJ" and (place := ordinal(word)):
        return Subgraph.of(Concept("ordinal-entity").set("value", place), "ord")
    if tag == "ADD" or not _SYMBOL.fullmatch(word):
        kind = "url-entity" if re.match(r"https?:|www\.", word) else "string-entity"
        return Subgraph.of(Concept(kind).set("value", string_constant(leaf.word)))
    if tag.startswith("VB"):
        return Subgraph.of(Concept(sense(word), subject_role="ARG0"))
    return _modifier_or_noun(leaf)


def _modifier_or_noun(leaf: Constituent) -> Subgraph:
    word, tag = leaf.lemma, leaf.label
    if (surface := leaf.word.lower()) in ("more", "most", "less", "least", "later"):
        return Subgraph.of(Concept(surface), _MODIFIER_ROLES[surface])
    role = _MODIFIER_ROLES.get(_SYNONYMS.get(word, word), "")
    if tag.startswith("NN") and role != "time":
        role = ""
    if tag == "RB" and word.endswith("ly") and (adjective := _adjective_of(word)):
        word, role = adjective, role or "manner"
    name = _SYNONYMS.get(word, word)
    concept = Concept(name, subject_role="ARG1" if name == "possible-01" else "domain")
    if tag in ("JJR", "RBR", "JJS", "RBS"):
        concept.add("degree", "more" if tag.endswith("R") else "most")
    return Subgraph.of(concept, role)


def _adjective_of(adverb: str) -> str | None:
    stem = adverb.removesuffix("ly")
    guesses = [stem[:-1] + "y"] * stem.endswith("i") + [stem, stem + "le", stem + "e", stem + "l"]
    return next((x for x in guesses if len(x) > 3 and in_lexicon(x, "JJ")), None)


def fixed_expression(phrase: Constituent) -> Subgraph | None:
    """A phrase such as "at least", which is one concept."""
    if phrase.end - phrase.start != 2:
        return None
    name = f"{phrase.first_leaf.lemma}-{phrase.last_leaf.word.lower()}"
    return Subgraph.of(Concept(name), _EXPRESSIONS[name]) if name in _EXPRESSIONS else None


def sense(verb: str) -> str:
    """No sense is predicted, so every use of a verb gets the same one."""
    return verb + _SENSES.get(verb, "-01")


def predicate_name(leaf: Constituent) -> str | None:
    """The sense of the verb behind a noun or adjective, if its spelling shows one.

    An adjective without such a verb is a predicate under its own name.
    """
    word = leaf.lemma
    guesses = [word] * leaf.is_a("NN")
    guesses += [
        lemma(word, tag) for end, tag in (("ing", "VBG"), ("ed", "VBN")) if word.endswith(end)
    ]
    if leaf.is_a("NN"):
        guesses += [
            word.removesuffix(old) + new for old, new in _VERB_ENDINGS if word.endswith(old)
        ]
    own = f"{word}-01" if leaf.is_a("JJ") else None
    return next((sense(verb) for verb in guesses if in_lexicon(verb, "VB")), own)
