"""What a single word means: its concept, and the role in which it usually modifies."""

import re

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.graph import quoted
from lvae_jax.semantics.amr.numbers import ordinal, value_of
from lvae_jax.semantics.amr.phrases import Meaning, Phrase
from lvae_jax.semantics.morphology import is_listed, lemma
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
_SILENT_WORDS = frozenset({"a", "an", "the", "not", "'s"})
_SILENT_TAGS = frozenset({"CC", "EX", "HYPH", "IN", "LS", "MD", "NFP", "POS", "TO", "SYM"})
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


def word_meaning(leaf: Phrase) -> Meaning | None:
    """None for punctuation and for words that only shape the phrase around them."""
    word, tag = leaf.lemma, leaf.label
    if tag.startswith("PRP") and word in PRONOUNS:
        return Meaning.of(Concept(PRONOUNS[word]), "poss" if tag == "PRP$" else "")
    if word == "°":
        return Meaning.of(Concept("degree"))
    if word == "≠":
        return Meaning.of(Concept("equal-01", subject_role="ARG1").set("polarity", "-"))
    if tag in _SILENT_TAGS or not any(map(str.isalnum, word)):
        return None
    if word in _SILENT_WORDS and not tag.startswith("NN"):
        return None
    if tag.startswith("W"):
        return Meaning.of(Concept("amr-unknown"), _WH_ROLES.get(word, "poss" * (word == "whose")))
    stands_alone = leaf.parent and len(leaf.parent.children) == 1 and leaf.parent.is_a("NP")
    if word == "one" and stands_alone:
        return Meaning.of(Concept("one"))
    if (tag == "CD" or word[0] == "-") and (value := value_of(word)) is not None:
        return Meaning.of(Concept(value, is_constant=True), "quant")
    if tag == "JJ" and (place := ordinal(word)):
        return Meaning.of(Concept("ordinal-entity").set("value", place), "ord")
    if tag == "ADD" or not _SYMBOL.fullmatch(word):
        kind = "url-entity" if re.match(r"https?:|www\.", word) else "string-entity"
        return Meaning.of(Concept(kind).set("value", quoted(leaf.word)))
    if tag.startswith("VB"):
        return Meaning.of(Concept(sense(word), subject_role="ARG0"))
    return _modifier_or_noun(leaf)


def _modifier_or_noun(leaf: Phrase) -> Meaning:
    word, tag = leaf.lemma, leaf.label
    if (surface := leaf.word.lower()) in ("more", "most", "less", "least", "later"):
        return Meaning.of(Concept(surface), _MODIFIER_ROLES[surface])
    role = _MODIFIER_ROLES.get(_SYNONYMS.get(word, word), "")
    if tag.startswith("NN") and role != "time":
        role = ""
    if tag == "RB" and word.endswith("ly") and (adjective := _adjective_of(word)):
        word, role = adjective, role or "manner"
    name = _SYNONYMS.get(word, word)
    concept = Concept(name, subject_role="ARG1" if name == "possible-01" else "domain")
    if tag in ("JJR", "RBR", "JJS", "RBS"):
        concept.add("degree", "more" if tag.endswith("R") else "most")
    return Meaning.of(concept, role)


def _adjective_of(adverb: str) -> str | None:
    stem = adverb.removesuffix("ly")
    guesses = [stem[:-1] + "y"] * stem.endswith("i") + [stem, stem + "le", stem + "e", stem + "l"]
    return next((x for x in guesses if len(x) > 3 and is_listed(x, "JJ")), None)


def fixed_expression(phrase: Phrase) -> Meaning | None:
    """A phrase such as "at least", which is one concept."""
    if phrase.end - phrase.start != 2:
        return None
    name = f"{phrase.first_leaf.lemma}-{phrase.last_leaf.word.lower()}"
    return Meaning.of(Concept(name), _EXPRESSIONS[name]) if name in _EXPRESSIONS else None


def sense(verb: str) -> str:
    """No sense is predicted, so every use of a verb gets the same one."""
    return verb + _SENSES.get(verb, "-01")


def predicate_name(leaf: Phrase) -> str | None:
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
    return next((sense(verb) for verb in guesses if is_listed(verb, "VB")), own)
