"""A fragment of English with a meaning for every phrase, after Montague.

`derive` gives the derivation of a whole tree. The rules for verb phrases and clauses are here.
"""

import dataclasses
from collections.abc import Sequence

from lvae_jax.semantics.logic import montague_lexicon
from lvae_jax.semantics.logic.derivation import Derivation, combine, derivation_step
from lvae_jax.semantics.logic.evaluation import rename_bound_variables
from lvae_jax.semantics.logic.montague_lexicon import (
    OutsideFragment,
    check_object,
    check_word_classes,
    content_word,
    outside_fragment,
    unexpected,
    word_of,
)
from lvae_jax.semantics.logic.montague_nouns import (
    NounPhraseRules,
    adjective,
    coordination,
    passive_name,
)
from lvae_jax.semantics.logic.terms import (
    AND,
    LAMBDA,
    NOT,
    POSSIBLY,
    TooLargeError,
    bind,
    predicate_name,
)
from lvae_jax.semantics.trees import Tree

_MAX_OBJECTS = 4
_NEGATION = montague_lexicon.modifier(NOT)
_POSSIBILITY = montague_lexicon.modifier(POSSIBLY)
_NEGATED_OUTSIDE, _NEGATED_INSIDE = ("can", "could"), ("may", "might")
_AFTER_AUXILIARY = {"be": ("VBG", "VBN"), "have": ("VBN",), "do": ("VB",)}
"""The forms of the verb that each auxiliary takes."""

_MAX_TREE_DEPTH = 30
_MAX_WORDS = 100
_FINITE = ("VBZ", "VBP", "VBD", "MD")
_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")


@dataclasses.dataclass(frozen=True)
class VerbPhraseRules:
    noun_phrases: NounPhraseRules
    gap: bool = False
    """Whether an object is missing, as in the relative clause of "honey that bees make"."""

    def meaning(self, node: Tree, after: str = "") -> Derivation:
        """`after` is the auxiliary before it, which tells a passive from a perfect."""
        nodes = node.branches
        if node.label != "VP" or not nodes:
            raise unexpected(node)
        if any(x.label == "VP" for x in nodes[:2]) and (listed := coordination(nodes)):
            return listed.of([self.meaning(conjunct, after) for conjunct in listed.conjuncts])
        verb, *rest = nodes
        if not _is_verb(verb):
            raise (
                unexpected(verb)
                if verb.label != "VP"
                else outside_fragment("a list of verbs", node)
            )
        if after and verb.label not in _AFTER_AUXILIARY.get(after, ("VB",)):
            raise outside_fragment("a verb form that does not fit its auxiliary", verb)
        word = word_of(verb)
        negation = rest.pop(0) if rest and _is_negation(rest[0]) else None
        if verb.label == "MD" or (word in _AFTER_AUXILIARY and any(x.label == "VP" for x in rest)):
            helped = self.meaning(_only_complement(rest, node), after=word)
            return _with_auxiliary(verb, negation, helped)
        if word == "be":
            return self._copula(verb, negation, _only_complement(rest, node))
        if negation or (word == "do" and not rest and not self.gap):
            raise outside_fragment("a verb phrase with its verb left out", node)
        return self._main_verb(nodes, passive=after == "be" and verb.label == "VBN")

    def relation(
        self, heads: Sequence[str], phrase: str, complements: Sequence[Tree], connective: str = AND
    ) -> Derivation:
        """A word and its objects. Particles and prepositions join its name: `LiveIn(x, y)`."""
        suffix: list[str] = []
        objects: list[tuple[str, Tree | None]] = []
        for node in complements:
            if node.label == "PRT" and not suffix:
                suffix += [word.lower() for word in node.words]
                phrase = " ".join([phrase, *node.words])
            elif node.label == "NP":
                check_object(node)
                objects.append(("", node))
            else:
                objects.append(_preposition_and_object(node))
        if self.gap and all(node for _, node in objects):
            if any(not preposition for preposition, _ in objects):
                raise outside_fragment("a relative clause whose gap is unclear", *complements)
            objects.insert(0, ("", None))
        if sum(node is None for _, node in objects) != self.gap or len(objects) > _MAX_OBJECTS:
            raise outside_fragment("too many objects, or a preposition without one", *complements)
        suffix += [preposition for preposition, _ in objects]
        names = [predicate_name([head, *suffix]) for head in heads]
        if objects:  # the steps read "live in" and "water", then "on land"
            phrase, objects[0] = f"{phrase} {objects[0][0]}".strip(), ("", objects[0][1])
        step = Derivation(
            phrase,
            rename_bound_variables(montague_lexicon.relation(names, len(objects), connective)),
        )
        for preposition, noun_phrase in objects:
            step = combine(step, self._object(preposition, noun_phrase))
        return step

    def _object(self, preposition: str, node: Tree | None) -> Derivation:
        if node is None:
            return Derivation(preposition, montague_lexicon.individual(montague_lexicon.GAP))
        step = self.noun_phrases.quantifier(node)
        return dataclasses.replace(step, phrase=f"{preposition} {step.phrase}".strip())

    def _main_verb(self, nodes: list[Tree], *, passive: bool) -> Derivation:
        """A passive is a predicate of its own, such as `BeMadeOf(x, y)`."""
        count = 1 + max(index for index, node in enumerate(nodes) if _is_verb(node))
        listed = coordination(nodes[:count])
        verbs = listed.conjuncts if listed else nodes[:count]
        if (not listed and count > 1) or (listed and listed.word == "nor"):
            raise outside_fragment("a list of verbs", *nodes[:count])
        if any(x.label != verbs[0].label or word_of(x) == "be" for x in verbs):
            raise outside_fragment("a coordination of unlike verbs", *nodes[:count])
        heads = [passive_name(verb) if passive else content_word(verb) for verb in verbs]
        phrase = " ".join(word for node in nodes[:count] for word in node.words)
        return self.relation(heads, phrase, nodes[count:], listed.connective if listed else AND)

    def _copula(self, verb: Tree, negation: Tree | None, node: Tree) -> Derivation:
        predicate: Derivation | None
        below = node.branches
        if node.label == "PP":
            predicate = self.relation([""], "", [node])
        elif node.label == "ADJP" and [x.label for x in below] == ["JJ", "PP"]:
            predicate = self.relation([content_word(below[0])], below[0].words[0], below[1:])
        elif self.gap:
            raise outside_fragment("a relative clause whose gap is unclear", verb, node)
        else:
            predicate = self.noun_phrases.predicate(node) if node.label == "NP" else adjective(node)
        if predicate is None:
            identity = Derivation("", montague_lexicon.IS_IDENTICAL)
            predicate = combine(identity, self.noun_phrases.quantifier(node))
        return _with_auxiliary(verb, negation, predicate)


def _with_auxiliary(verb: Tree, negation: Tree | None, rest: Derivation) -> Derivation:
    """Scope follows the words' order, except that "can not" is not possible."""
    word = word_of(verb)
    possible = word in _NEGATED_OUTSIDE + _NEGATED_INSIDE
    if verb.label == "MD" and not possible and word != "will":
        raise outside_fragment("a modal other than can, could, may, might or will", verb)
    auxiliary = Derivation(verb.words[0], _POSSIBILITY if possible else montague_lexicon.VACUOUS)
    if negation is None:
        return combine(auxiliary, rest)
    if any(step.phrase == "some" for step in rest.steps()):
        raise OutsideFragment("'some' after a negation, which it would escape")
    denial = Derivation(negation.words[0], _NEGATION)
    if word in _NEGATED_OUTSIDE:
        step = combine(denial, combine(auxiliary, rest))
        return dataclasses.replace(step, phrase=f"{auxiliary.phrase} {denial.phrase} {rest.phrase}")
    if possible:
        note = f"'{word} not' means possibly not, rather than not allowed"
        denial = dataclasses.replace(denial, assumption=note)
    return combine(auxiliary, combine(denial, rest))


def _preposition_and_object(node: Tree) -> tuple[str, Tree | None]:
    if node.label != "PP" or not node.branches:
        raise unexpected(node)
    preposition, *rest = node.branches
    if preposition.label not in ("IN", "TO"):
        raise unexpected(preposition)
    if [x.label for x in rest] not in ([], ["NP"]):
        raise unexpected(rest[rest[0].label == "NP"])
    return content_word(preposition), rest[0] if rest else None


def _only_complement(nodes: list[Tree], phrase: Tree) -> Tree:
    """The one complement of an auxiliary or of "be"."""
    if not nodes:
        raise outside_fragment("a verb phrase with its verb left out", phrase)
    if len(nodes) > 1:
        raise unexpected(nodes[0] if nodes[0].label in ("ADVP", "RB") else nodes[1])
    return nodes[0]


def _is_verb(node: Tree) -> bool:
    return node.is_preterminal and node.label.startswith(("VB", "MD"))


def _is_negation(node: Tree) -> bool:
    leaf = node.branches[0] if node.label == "ADVP" and len(node.branches) == 1 else node
    return leaf.label == "RB" and word_of(leaf) == "not"


def derive(tree: Tree) -> Derivation:
    """Raises `OutsideFragment` unless every word of the sentence has a rule."""
    leaves = [node for node in tree.subtrees() if node.is_preterminal]
    if not leaves:
        raise OutsideFragment("an empty sentence")
    if tree.depth > _MAX_TREE_DEPTH or len(leaves) > _MAX_WORDS:
        raise OutsideFragment(f"more than {_MAX_WORDS} words or {_MAX_TREE_DEPTH} levels")
    if any("?" in leaf.words[0] for leaf in leaves):
        raise outside_fragment("a question", tree)
    while tree.label in ("TOP", "ROOT") and len(nodes := _without_full_stop(tree)) == 1:
        tree = nodes[0]
    try:
        derivation = _sentence(tree)
    except TooLargeError as error:
        raise OutsideFragment(f"too large a formula: {error}") from None
    check_word_classes(leaves)
    return derivation


def _sentence(node: Tree) -> Derivation:
    if node.label != "S":
        named = node.label in ("SQ", "SBARQ", "SINV", "SBAR")
        raise unexpected(node) if named else outside_fragment("a phrase that is not a clause", node)
    nodes = _without_full_stop(node)
    if any(x.label == "S" for x in nodes[:2]) and (listed := coordination(nodes)):
        return listed.of([_sentence(conjunct) for conjunct in listed.conjuncts])
    subject, predicate = _subject_and_predicate(node)
    if subject is None:
        raise outside_fragment("a clause without a subject", node)
    quantifier = _NOUN_PHRASES.quantifier(subject, generic=_is_generic(predicate))
    return combine(quantifier, VerbPhraseRules(_NOUN_PHRASES).meaning(predicate))


def _postmodifier(node: Tree) -> Derivation:
    """A prepositional phrase or relative clause, as a function on the noun before it."""
    if node.label == "PP":
        link = Derivation("", montague_lexicon.INTERSECT)
        return combine(link, VerbPhraseRules(_NOUN_PHRASES).relation([""], "", [node]))
    if node.label != "SBAR":
        raise unexpected(node)
    if [x.label for x in node.branches] != ["WHNP", "S"]:
        raise outside_fragment("a clause on a noun, without a plain relative pronoun", node)
    pronoun, clause = node.branches
    if (word := " ".join(pronoun.words)).lower() not in _RELATIVE_PRONOUNS:
        raise outside_fragment("a relative pronoun other than that, which or who", pronoun)
    return combine(Derivation(word, montague_lexicon.INTERSECT), _clause_with_gap(clause))


def _clause_with_gap(node: Tree) -> Derivation:
    """The property of filling the gap. If the clause has a subject, the gap is an object."""
    subject, predicate = _subject_and_predicate(node)
    verb_phrase = VerbPhraseRules(_NOUN_PHRASES, gap=subject is not None).meaning(predicate)
    if subject is None:
        return verb_phrase
    clause = combine(_NOUN_PHRASES.quantifier(subject), verb_phrase)
    return derivation_step(bind(LAMBDA, [montague_lexicon.GAP], clause.term), clause)


def _subject_and_predicate(clause: Tree) -> tuple[Tree | None, Tree]:
    nodes = _without_full_stop(clause)
    subject = nodes.pop(0) if nodes and nodes[0].label == "NP" else None
    if not nodes:
        raise outside_fragment("a clause without a verb", clause)
    if nodes[0].label != "VP" or len(nodes) > 1:
        raise unexpected(nodes[nodes[0].label == "VP"])
    if any(verb.label not in _FINITE for verb in _verbs(nodes[0])[:1]):
        raise outside_fragment("an imperative or a clause without tense", clause)
    return subject, nodes[0]


def _is_generic(predicate: Tree) -> bool:
    """Whether it states a rule, as "bees fly" does and "bees flew" or "are flying" do not."""
    match [(word_of(verb), verb.label) for verb in _verbs(predicate)[:2]]:
        case [(_, "VBD"), *_] | [("be", _), (_, "VBG")] | [("have", _), (_, "VBN")]:
            return False
    return True


def _verbs(phrase: Tree) -> list[Tree]:
    """Those of the verb phrase and of the ones directly in it, in order."""
    own = [x for x in phrase.branches if x.label.startswith(("VB", "MD", "TO"))]
    return own + [verb for x in phrase.branches if x.label == "VP" for verb in _verbs(x)]


def _without_full_stop(node: Tree) -> list[Tree]:
    nodes = node.branches
    while nodes and nodes[-1].label == "." and not "".join(nodes[-1].words).strip(".!"):
        nodes.pop()
    return nodes


_NOUN_PHRASES = NounPhraseRules(_postmodifier)
