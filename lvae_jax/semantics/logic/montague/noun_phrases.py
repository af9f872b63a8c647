"""Noun phrases: as quantifiers, and as the properties that follow "is"."""

import dataclasses
from collections.abc import Callable, Sequence

from lvae_jax.semantics.logic.derivation import Derivation, combine
from lvae_jax.semantics.logic.montague import lexicon
from lvae_jax.semantics.logic.montague.coordination import Coordination, coordination
from lvae_jax.semantics.logic.montague.limits import check_modifiers, outside, unexpected, word_of
from lvae_jax.semantics.logic.montague.nouns import NOUN_TAGS, modified_noun
from lvae_jax.semantics.logic.names import entity
from lvae_jax.semantics.logic.terms import AND
from lvae_jax.semantics.trees import Tree

_INDEFINITE = ("", "a", "an")
_QUANTIFIER_WORDS = {
    determiner + ending: (determiner, ending != "thing")
    for determiner in ("every", "some", "no")
    for ending in ("thing", "one", "body")
}


@dataclasses.dataclass(frozen=True)
class _Nominal:
    """A noun phrase before its determiner applies, while modifiers can still narrow its nouns."""

    determiner: str
    nouns: list[Derivation]
    plural: tuple[bool, ...] = (False,)
    conjoined: Coordination | None = None
    """In "every cat and dog", each noun takes the determiner by itself."""

    def whole(self, parts: Sequence[Derivation]) -> Derivation:
        return self.conjoined.of(parts) if self.conjoined else parts[0]


@dataclasses.dataclass(frozen=True)
class NounPhrases:
    """The rules, given the one for the prepositional phrases and clauses that follow a noun."""

    postmodifier: Callable[[Tree], Derivation]

    def quantifier(self, node: Tree, *, generic: bool = False) -> Derivation:
        """A bare noun means "some", or "all" if it is `generic`."""
        node = _unwrapped(node)
        if listed := _coordinated_phrases(node):
            generic = generic and listed.word != "nor"  # "neither cats nor dogs" leaves none
            parts = [self.quantifier(conjunct, generic=generic) for conjunct in listed.conjuncts]
            return _distributed(listed.of(parts), listed)
        if name := _name(node):
            return Derivation(" ".join(node.words), lexicon.individual(entity(name)))
        nominal = self._nominal(node)
        parts = [
            combine(_determiner(nominal.determiner, noun, plural=plural, generic=generic), noun)
            for noun, plural in zip(nominal.nouns, nominal.plural, strict=True)
        ]
        return _distributed(nominal.whole(parts), nominal.conjoined)

    def predicate(self, node: Tree) -> Derivation | None:
        """The property in "is an insect". None for a name or another determiner."""
        node = _unwrapped(node)
        if listed := _coordinated_phrases(node):
            parts = [part for x in listed.conjuncts if (part := self.predicate(x))]
            return listed.of(parts) if len(parts) == len(listed.conjuncts) else None
        if _name(node) or (nominal := self._nominal(node)).determiner not in _INDEFINITE:
            return None
        nouns = nominal.whole(nominal.nouns)
        article = Derivation(nominal.determiner, lexicon.VACUOUS)
        return combine(article, nouns) if nominal.determiner else nouns

    def _nominal(self, node: Tree) -> _Nominal:
        node = _unwrapped(node)
        if node.label != "NP" or not node.branches:
            raise unexpected(node)
        head, *modifiers = node.branches
        if head.label != "NP" or head.tags[-1:] == ["POS"]:
            return _flat(node)
        if any(modifier.label in (",", "NP") for modifier in modifiers):
            raise outside("an apposition or a modifier set off by commas", node)
        if _name(_unwrapped(head)) or _coordinated_phrases(_unwrapped(head)):
            raise outside("a modifier of a name or of a list", node)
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
        words = Derivation(f"{rest[0].words[0]} of", lexicon.VACUOUS)
        nouns = [combine(words, noun) for noun in inner.nouns]
        return dataclasses.replace(inner, determiner=determiner, nouns=nouns)


def _flat(node: Tree) -> _Nominal:
    """A determiner, adjectives and nouns, side by side as the treebanks have them."""
    if len(node.branches) == 1 and (word := word_of(node.branches[0])) in _QUANTIFIER_WORDS:
        determiner, personal = _QUANTIFIER_WORDS[word]
        meaning = lexicon.relation(["Person"]) if personal else lexicon.THING
        return _Nominal(determiner, [Derivation(word.removeprefix(determiner), meaning)])
    determiner, rest = _determiner_and_rest(node.branches)
    if determiner and determiner not in lexicon.DETERMINERS:
        raise outside("a determiner with no rule", *node.branches[: len(determiner.split())])
    if not rest:
        raise outside("a determiner without a noun", node)
    plural = (_is_plural(rest[-1]),)
    if not all(x.label in (*NOUN_TAGS, "CC", ",") for x in rest) or not (
        listed := coordination(rest)
    ):
        return _Nominal(determiner, [modified_noun(rest)], plural)
    nouns = [modified_noun([conjunct]) for conjunct in listed.conjuncts]
    if listed.connective != AND and determiner != "the":
        return _Nominal(determiner, [listed.of(nouns)], plural)
    if determiner == "no":
        raise outside("'no' before nouns joined by 'and'", node)
    return _Nominal(determiner, nouns, tuple(map(_is_plural, listed.conjuncts)), listed)


def _is_plural(noun: Tree) -> bool:
    return noun.tags[-1:] in (["NNS"], ["NNPS"])


def _determiner(word: str, noun: Derivation, *, plural: bool, generic: bool) -> Derivation:
    if not word:
        meaning, reading = (lexicon.EVERY, "all") if generic else (lexicon.SOME, "some")
        return Derivation("", meaning, assumption=f"{noun.phrase!r} means {reading} {noun.phrase}")
    if word in _INDEFINITE and generic:
        note = f"'{word} {noun.phrase}' means at least one, not any"
        return Derivation(word, lexicon.SOME, assumption=note)
    if word == "the" and plural:
        return Derivation(word, lexicon.THE_PLURAL)
    return Derivation(word, lexicon.DETERMINERS[word])


def _distributed(whole: Derivation, listed: Coordination | None) -> Derivation:
    if listed and listed.connective == AND:
        return dataclasses.replace(whole, assumption=f"{whole.phrase!r} means each separately")
    return whole


def _determiner_and_rest(nodes: list[Tree]) -> tuple[str, list[Tree]]:
    count = next((i for i, x in enumerate(nodes) if x.label not in ("DT", "PDT")), len(nodes))
    return " ".join(word.lower() for x in nodes[:count] for word in x.words), nodes[count:]


def _coordinated_phrases(node: Tree) -> Coordination | None:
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


def _unwrapped(node: Tree) -> Tree:
    while node.label == "NP" and [branch.label for branch in node.branches] == ["NP"]:
        node = node.branches[0]
    return node
