"""Sentences and relative clauses, and the derivation of a whole tree."""

from lvae_jax.semantics.logic.derivation import Derivation, combine, joined
from lvae_jax.semantics.logic.montague import lexicon
from lvae_jax.semantics.logic.montague.coordination import coordination
from lvae_jax.semantics.logic.montague.limits import (
    OutsideFragment,
    check_word_classes,
    outside,
    unexpected,
    word_of,
)
from lvae_jax.semantics.logic.montague.noun_phrases import NounPhrases
from lvae_jax.semantics.logic.montague.verb_phrases import VerbPhrases
from lvae_jax.semantics.logic.terms import LAMBDA, TooLargeError, bind
from lvae_jax.semantics.trees import Tree

_MAX_TREE_DEPTH = 30
_MAX_WORDS = 100
_FINITE = ("VBZ", "VBP", "VBD", "MD")
_RELATIVE_PRONOUNS = ("that", "which", "who", "whom")


def derive(tree: Tree) -> Derivation:
    """Raises `OutsideFragment` unless every word of the sentence has a rule."""
    leaves = [node for node in tree.subtrees() if node.is_preterminal]
    if not leaves:
        raise OutsideFragment("an empty sentence")
    if tree.depth > _MAX_TREE_DEPTH or len(leaves) > _MAX_WORDS:
        raise OutsideFragment(f"more than {_MAX_WORDS} words or {_MAX_TREE_DEPTH} levels")
    if any("?" in leaf.words[0] for leaf in leaves):
        raise outside("a question", tree)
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
        raise unexpected(node) if named else outside("a phrase that is not a clause", node)
    nodes = _without_full_stop(node)
    if any(x.label == "S" for x in nodes[:2]) and (listed := coordination(nodes)):
        return listed.of([_sentence(conjunct) for conjunct in listed.conjuncts])
    subject, predicate = _subject_and_predicate(node)
    if subject is None:
        raise outside("a clause without a subject", node)
    quantifier = _NOUN_PHRASES.quantifier(subject, generic=_is_timeless(predicate))
    return combine(quantifier, VerbPhrases(_NOUN_PHRASES).meaning(predicate))


def _postmodifier(node: Tree) -> Derivation:
    """A prepositional phrase or relative clause, as a function on the noun before it."""
    if node.label == "PP":
        link = Derivation("", lexicon.INTERSECT)
        return combine(link, VerbPhrases(_NOUN_PHRASES).relation([""], "", [node]))
    if node.label != "SBAR":
        raise unexpected(node)
    if [x.label for x in node.branches] != ["WHNP", "S"]:
        raise outside("a clause on a noun, without a plain relative pronoun", node)
    pronoun, clause = node.branches
    if (word := " ".join(pronoun.words)).lower() not in _RELATIVE_PRONOUNS:
        raise outside("a relative pronoun other than that, which or who", pronoun)
    return combine(Derivation(word, lexicon.INTERSECT), _clause_with_gap(clause))


def _clause_with_gap(node: Tree) -> Derivation:
    """The property of filling the gap. If the clause has a subject, the gap is an object."""
    subject, predicate = _subject_and_predicate(node)
    verb_phrase = VerbPhrases(_NOUN_PHRASES, gap=subject is not None).meaning(predicate)
    if subject is None:
        return verb_phrase
    clause = combine(_NOUN_PHRASES.quantifier(subject), verb_phrase)
    return joined(bind(LAMBDA, [lexicon.GAP], clause.term), clause)


def _subject_and_predicate(clause: Tree) -> tuple[Tree | None, Tree]:
    nodes = _without_full_stop(clause)
    subject = nodes.pop(0) if nodes and nodes[0].label == "NP" else None
    if not nodes:
        raise outside("a clause without a verb", clause)
    if nodes[0].label != "VP" or len(nodes) > 1:
        raise unexpected(nodes[nodes[0].label == "VP"])
    if any(verb.label not in _FINITE for verb in _verbs(nodes[0])[:1]):
        raise outside("an imperative or a clause without tense", clause)
    return subject, nodes[0]


def _is_timeless(predicate: Tree) -> bool:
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


_NOUN_PHRASES = NounPhrases(_postmodifier)
