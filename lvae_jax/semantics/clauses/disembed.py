"""Applies the first rule that fits a sentence, and then does the same to each of its parts."""

from collections.abc import Callable

from lvae_jax.semantics.clauses.clause import Clause, stands_alone
from lvae_jax.semantics.clauses.editing import QUESTIONS, content, phrase, trimmed
from lvae_jax.semantics.clauses.repairs import repaired
from lvae_jax.semantics.clauses.rewrite import Rewrite
from lvae_jax.semantics.clauses.rules import (
    adverbials,
    appositions,
    coordinate_nouns,
    coordination,
    participles,
    phrases,
    relatives,
    speech,
)
from lvae_jax.semantics.clauses.structure import MAX_SENTENCES, Clauses
from lvae_jax.semantics.clauses.surface import Style, uncapitalised
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import join_words

DEEPEST_SPLIT = 64
"""A deeper tree stays whole. A rewrite may double the depth, which `Tree` limits."""

LONGEST_SPLIT = 200
"""A sentence of more words stays whole. The time of a split can grow with their square."""

# What has scope over a whole clause goes first. Modifiers of nouns leave before any rule copies
# a subject, and coordination comes late, so that what its conjuncts share is split only once.
RULES: tuple[Callable[[Clause], Rewrite | None], ...] = (
    adverbials.preposed_clause,
    speech.speaker_after,
    coordination.coordinate_clauses,
    speech.speaker_inverted,
    speech.speaker_within,
    speech.direct_speech,
    speech.indirect_speech,
    relatives.sentential_relative,
    adverbials.postposed_clause,
    adverbials.preposed_purpose,
    adverbials.postposed_purpose,
    appositions.restrictive_apposition,
    relatives.nonrestrictive_whose,
    relatives.nonrestrictive_preposition,
    relatives.nonrestrictive_where_when,
    relatives.nonrestrictive_subject,
    relatives.nonrestrictive_object,
    participles.nonrestrictive_participle,
    appositions.nonrestrictive_apposition,
    phrases.adjectival_aside,
    relatives.restrictive_whose,
    relatives.restrictive_preposition,
    relatives.restrictive_where_when,
    relatives.restrictive_subject,
    relatives.restrictive_object,
    relatives.restrictive_no_pronoun,
    participles.restrictive_participle,
    adverbials.preposed_reduced_clause,
    adverbials.postposed_reduced_clause,
    participles.preposed_participle,
    participles.postposed_participle,
    phrases.adjectival_phrase,
    phrases.lead_noun_phrase,
    phrases.preposed_prepositional,
    phrases.adverbial_phrase,
    phrases.set_off_prepositional,
    phrases.final_prepositional,
    coordination.coordinate_verb_phrases,
    coordinate_nouns.coordinate_subjects,
    coordinate_nouns.coordinate_objects,
)


def clauses_of(tree: Tree) -> Clauses:
    """The sentence as at most `MAX_SENTENCES` simple ones. A simple sentence keeps its text."""
    text = join_words(tree.words)
    if tree.depth > DEEPEST_SPLIT or len(tree.words) > LONGEST_SPLIT:
        return Clauses(text)
    style = Style.of(tree)
    # A question in the form of a statement asserts none of its parts.
    if style.stop == "?" and not _has_question(tree):
        return Clauses(text)
    return _split(uncapitalised(trimmed(repaired(tree))), text, style, MAX_SENTENCES)


def _has_question(tree: Tree) -> bool:
    return any(node.label in QUESTIONS for node in tree.subtrees())


def _split(tree: Tree, text: str, style: Style, room: int) -> Clauses:
    """`room` is how many simple sentences this one may become. Each part has less, so this ends."""
    tree = _unwrapped(tree)
    if tree.depth > DEEPEST_SPLIT or not stands_alone(tree):
        return Clauses(text)
    clause = Clause(tree)
    for rule in RULES:
        if (rewrite := rule(clause)) is None:
            continue
        trees = [*rewrite.core, *filter(None, [rewrite.context])]
        spare, parts = room - len(trees), []
        if spare < 0:
            continue
        for part in map(trimmed, trees):
            parts.append(_split(part, style.text(part), style, spare + 1))
            spare -= len(parts[-1].sentences) - 1
        context = parts.pop() if rewrite.context else None
        return Clauses(text, rule.__name__, rewrite.relation, rewrite.cue, tuple(parts), context)
    return Clauses(text)


def _unwrapped(tree: Tree) -> Tree:
    """The clause itself, without a TOP or other nodes that hold nothing else."""
    while tree.label in ("TOP", "ROOT", "S", "FRAG") and not tree.is_preterminal:
        below = content(tree)
        if len(below) != 1 or below[0].label == "VP":
            return phrase("S", *tree.branches)
        tree = below[0]
    return tree
