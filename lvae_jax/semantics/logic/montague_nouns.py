"""The Montague fragment's rules for coordination, adjectives, nouns and noun phrases.

Nouns and adjectives are properties. A noun phrase is a quantifier, or a property after "is".
"""

import dataclasses
import re
from collections.abc import Callable, Sequence

from lvae_jax.semantics.logic import montague_lexicon
from lvae_jax.semantics.logic.derivation import Derivation, combine, derivation_step
from lvae_jax.semantics.logic.montague_lexicon import (
    check_modifiers,
    content_word,
    outside_fragment,
    unexpected,
    word_of,
)
from lvae_jax.semantics.logic.terms import (
    AND,
    LAMBDA,
    NOT,
    OR,
    FunctionType,
    Variable,
    bind,
    entity,
    operate,
    predicate_name,
)
from lvae_jax.semantics.trees import Tree

_CONNECTIVES = {"and": AND, "but": AND, "&": AND, "or": OR, "nor": OR}
_OPENERS = {"both": "and", "either": "or", "neither": "nor"}

NOUN_TAGS = ("NN", "NNS", "NNP", "NNPS")

_INDEFINITE = ("", "a", "an")
_QUANTIFIER_WORDS = {
    determiner + ending: (determiner, ending != "thing")
    for determiner in ("every", "some", "no")
    for ending in ("thing", "one", "body")
}


@dataclasses.dataclass(frozen=True)
class ConjunctList:
    conjuncts: list[Tree]
    word: str

    @property
    def connective(self) -> str:
        return _CONNECTIVES[self.word]

    def of(self, parts: Sequence[Derivation]) -> Derivation:
        """The conjuncts' meanings joined point by point: `λx.(Fly(x) ∧ Sting(x))`."""
        kind = parts[0].type
        variables = [Variable("c", kind.argument)] if isinstance(kind, FunctionType) else []
        body = operate(self.connective, *(part.term(*variables) for part in parts))
        body = operate(NOT, body) if self.word == "nor" else body
        phrase = self.phrase([part.phrase for part in parts])
        return derivation_step(bind(LAMBDA, variables, body), *parts, phrase=phrase)

    def phrase(self, conjuncts: Sequence[str]) -> str:
        return "neither " * (self.word == "nor") + f" {self.word} ".join(conjuncts)


def coordination(nodes: Sequence[Tree]) -> ConjunctList | None:
    """Reads "a, b and c" or "either a or b", each conjunct one node. None without a conjunction."""
    if not any(node.label == "CC" for node in nodes):
        return None
    opener = _OPENERS.get(word_of(nodes[0]))
    listed = nodes[1:] if opener else nodes
    words = {word_of(node) for node in listed if node.label == "CC"}
    shape = "".join({"CC": "&", ",": ","}.get(node.label, "x") for node in listed)
    if len(words) > 1:
        raise outside_fragment("different conjunctions in one list", *nodes)
    word = next(iter(words), "")
    paired = opener == word if opener else word != "nor"
    if word not in _CONNECTIVES or not paired or not re.fullmatch(r"x(?:(?:,?&|,)x)*?,?&x", shape):
        raise outside_fragment("a coordination with shared or unbracketed parts", *nodes)
    return ConjunctList([node for node in listed if node.label not in ("CC", ",")], word)


def adjective(node: Tree) -> Derivation:
    """An adjective or a past participle, or several that are coordinated, as a property."""
    if node.label == "JJ":
        name = predicate_name([content_word(node)])
        return Derivation(node.words[0], montague_lexicon.relation([name]))
    if node.label == "VBN":
        return Derivation(" ".join(node.words), montague_lexicon.relation([passive_name(node)]))
    if node.label != "ADJP" or not node.branches:
        raise unexpected(node)
    if listed := coordination(node.branches):
        return listed.of([adjective(conjunct) for conjunct in listed.conjuncts])
    first, *others = [adjective(branch) for branch in node.branches]
    if others:
        raise outside_fragment("an adjective that modifies another", node)
    return first


def passive_name(participle: Tree) -> str:
    """BeBoiled, for "is boiled" and for "boiled water" alike."""
    content_word(participle)  # refuses "needed" as a verb, and the next line "alleged"
    return predicate_name(["be", content_word(Tree("JJ", participle.children))])


def modified_noun(nodes: Sequence[Tree]) -> Derivation:
    """Adjectives and then a noun. A compound such as "soil erosion" is one predicate."""
    start = len(nodes)
    while start and _is_nominal(nodes[start - 1]):
        start -= 1
    before = nodes[:start]
    if start == len(nodes):
        raise unexpected(nodes[-1])
    if possessive := next((x for x in before if x.tags[-1:] == ["POS"]), None):
        raise outside_fragment("a possessive", possessive)
    if listed := coordination(before):
        properties = [listed.of([adjective(conjunct) for conjunct in listed.conjuncts])]
    else:
        properties = [adjective(node) for node in before if node.label != ","]
    leaves = [x for node in nodes[start:] for x in node.subtrees() if x.is_preterminal]
    name = predicate_name(
        [*(leaf.words[0].lower() for leaf in leaves[:-1]), content_word(leaves[-1])]
    )
    noun = Derivation(" ".join(leaf.words[0] for leaf in leaves), montague_lexicon.relation([name]))
    for quality in reversed(properties):
        attribute = derivation_step(
            montague_lexicon.INTERSECT(quality.term), *quality.parts, phrase=quality.phrase
        )
        if quality.parts:
            note = f"{quality.phrase!r} describes each one, not different ones"
            attribute = dataclasses.replace(attribute, assumption=note)
        noun = combine(attribute, noun)
    return noun


def _is_nominal(node: Tree) -> bool:
    is_word = node.is_preterminal or (node.label == "NML" and bool(node.tags))
    return is_word and all(tag in NOUN_TAGS for tag in node.tags)


@dataclasses.dataclass(frozen=True)
class _Nominal:
    """A noun phrase before its determiner applies, while modifiers can still narrow its nouns."""

    determiner: str
    nouns: list[Derivation]
    plural: tuple[bool, ...] = (False,)
    conjoined: ConjunctList | None = None
    """In "every cat and dog", each noun takes the determiner by itself."""

    def whole(self, parts: Sequence[Derivation]) -> Derivation:
        return self.conjoined.of(parts) if self.conjoined else parts[0]


@dataclasses.dataclass(frozen=True)
class NounPhraseRules:
    """The rules, given the one for the prepositional phrases and clauses that follow a noun."""

    postmodifier: Callable[[Tree], Derivation]

    def quantifier(self, node: Tree, *, generic: bool = False) -> Derivation:
        """A bare noun means "some", or "all" if it is `generic`."""
        node = _unwrap(node)
        if listed := _coordinated_phrases(node):
            generic = generic and listed.word != "nor"  # "neither cats nor dogs" leaves none
            parts = [self.quantifier(conjunct, generic=generic) for conjunct in listed.conjuncts]
            return _note_distributive_reading(listed.of(parts), listed)
        if name := _name(node):
            return Derivation(" ".join(node.words), montague_lexicon.individual(entity(name)))
        nominal = self._nominal(node)
        parts = [
            combine(_determiner(nominal.determiner, noun, plural=plural, generic=generic), noun)
            for noun, plural in zip(nominal.nouns, nominal.plural, strict=True)
        ]
        return _note_distributive_reading(nominal.whole(parts), nominal.conjoined)

    def predicate(self, node: Tree) -> Derivation | None:
        """The property in "is an insect". None for a name or another determiner."""
        node = _unwrap(node)
        if listed := _coordinated_phrases(node):
            parts = [part for x in listed.conjuncts if (part := self.predicate(x))]
            return listed.of(parts) if len(parts) == len(listed.conjuncts) else None
        if _name(node) or (nominal := self._nominal(node)).determiner not in _INDEFINITE:
            return None
        nouns = nominal.whole(nominal.nouns)
        article = Derivation(nominal.determiner, montague_lexicon.VACUOUS)
        return combine(article, nouns) if nominal.determiner else nouns

    def _nominal(self, node: Tree) -> _Nominal:
        node = _unwrap(node)
        if node.label != "NP" or not node.branches:
            raise unexpected(node)
        head, *modifiers = node.branches
        if head.label != "NP" or head.tags[-1:] == ["POS"]:
            return _flat_nominal(node)
        if any(modifier.label in (",", "NP") for modifier in modifiers):
            raise outside_fragment("an apposition or a modifier set off by commas", node)
        if _name(_unwrap(head)) or _coordinated_phrases(_unwrap(head)):
            raise outside_fragment("a modifier of a name or of a list", node)
        if kind := self._kind_of(head, modifiers[0]):
            nominal, modifiers = kind, modifiers[1:]
        else:
            nominal = self._nominal(head)
        check_modifiers(head, modifiers)
        for modifier in map(self.postmodifier, modifiers):
            nouns = [combine(noun, modifier) for noun in nominal.nouns]
            nominal = dataclasses.replace(nominal, nouns=nouns)
        return nominal

    def _kind_of(self, head: Tree, after: Tree) -> _Nominal | None:
        """Reads "a kind of bird" as "a bird"."""
        determiner, rest = _determiner_and_rest(head.branches)
        if determiner not in _INDEFINITE or [word_of(x) for x in rest] not in (["kind"], ["type"]):
            return None
        if [word_of(x) or x.label for x in after.branches] != ["of", "NP"]:
            return None
        inner = self._nominal(after.branches[1])
        if inner.determiner not in _INDEFINITE:
            return None
        words = Derivation(f"{rest[0].words[0]} of", montague_lexicon.VACUOUS)
        nouns = [combine(words, noun) for noun in inner.nouns]
        return dataclasses.replace(inner, determiner=determiner, nouns=nouns)


def _flat_nominal(node: Tree) -> _Nominal:
    """A determiner, adjectives and nouns, side by side as the treebanks have them."""
    if len(node.branches) == 1 and (word := word_of(node.branches[0])) in _QUANTIFIER_WORDS:
        determiner, personal = _QUANTIFIER_WORDS[word]
        meaning = montague_lexicon.relation(["Person"]) if personal else montague_lexicon.THING
        return _Nominal(determiner, [Derivation(word.removeprefix(determiner), meaning)])
    determiner, rest = _determiner_and_rest(node.branches)
    if determiner and determiner not in montague_lexicon.DETERMINERS:
        raise outside_fragment(
            "a determiner with no rule", *node.branches[: len(determiner.split())]
        )
    if not rest:
        raise outside_fragment("a determiner without a noun", node)
    plural = (_is_plural(rest[-1]),)
    if not all(x.label in (*NOUN_TAGS, "CC", ",") for x in rest) or not (
        listed := coordination(rest)
    ):
        return _Nominal(determiner, [modified_noun(rest)], plural)
    nouns = [modified_noun([conjunct]) for conjunct in listed.conjuncts]
    if listed.connective != AND and determiner != "the":
        return _Nominal(determiner, [listed.of(nouns)], plural)
    if determiner == "no":
        raise outside_fragment("'no' before nouns joined by 'and'", node)
    return _Nominal(determiner, nouns, tuple(map(_is_plural, listed.conjuncts)), listed)


def _is_plural(noun: Tree) -> bool:
    return noun.tags[-1:] in (["NNS"], ["NNPS"])


def _determiner(word: str, noun: Derivation, *, plural: bool, generic: bool) -> Derivation:
    if not word:
        meaning, reading = (
            (montague_lexicon.EVERY, "all") if generic else (montague_lexicon.SOME, "some")
        )
        return Derivation("", meaning, assumption=f"{noun.phrase!r} means {reading} {noun.phrase}")
    if word in _INDEFINITE and generic:
        note = f"'{word} {noun.phrase}' means at least one, not any"
        return Derivation(word, montague_lexicon.SOME, assumption=note)
    if word == "the" and plural:
        return Derivation(word, montague_lexicon.THE_PLURAL)
    return Derivation(word, montague_lexicon.DETERMINERS[word])


def _note_distributive_reading(whole: Derivation, listed: ConjunctList | None) -> Derivation:
    if listed and listed.connective == AND:
        return dataclasses.replace(whole, assumption=f"{whole.phrase!r} means each separately")
    return whole


def _determiner_and_rest(nodes: list[Tree]) -> tuple[str, list[Tree]]:
    count = next((i for i, x in enumerate(nodes) if x.label not in ("DT", "PDT")), len(nodes))
    return " ".join(word.lower() for x in nodes[:count] for word in x.words), nodes[count:]


def _coordinated_phrases(node: Tree) -> ConjunctList | None:
    """Conjuncts that are each a whole noun phrase, unlike those of "every cat and dog"."""
    nodes = node.branches
    labels = {x.label for x in nodes if word_of(x) not in ("both", "either", "neither")}
    if node.label != "NP" or not ("NP" in labels or labels <= {*NOUN_TAGS, "CC", ","}):
        return None
    if not (listed := coordination(nodes)):
        return None
    phrases = [Tree("NP", (x,)) if x.is_preterminal else x for x in listed.conjuncts]
    return dataclasses.replace(listed, conjuncts=phrases)


def _name(node: Tree) -> list[str]:
    """The words of a proper name without its "the", or none. "Romans" is a common noun."""
    determiner, rest = _determiner_and_rest(node.branches)
    tags = [tag for x in rest for tag in x.tags]
    if node.label != "NP" or determiner not in ("", "the") or tags == ["NNPS"]:
        return []
    is_name = all(tag in ("NNP", "NNPS") for tag in tags) and all(x.label != "NP" for x in rest)
    return [word for x in rest for word in x.words] if is_name else []


def _unwrap(node: Tree) -> Tree:
    while node.label == "NP" and [branch.label for branch in node.branches] == ["NP"]:
        node = node.branches[0]
    return node
