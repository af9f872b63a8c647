"""Finding the phrases that follow a noun and can leave its sentence."""

from collections.abc import Iterator
from typing import NamedTuple

from lvae_jax.semantics.clauses.clause import Clause, is_coordination, verb_tag
from lvae_jax.semantics.clauses.editing import (
    Path,
    at,
    children,
    cut,
    is_set_off,
    leaves,
    lower_words,
    phrase,
    replace,
    wording,
)
from lvae_jax.semantics.clauses.nouns import (
    head,
    head_lemma,
    is_bare,
    is_definite,
    is_plural,
    is_quantified,
    mention,
    nucleus,
    with_determiner,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_EMPTY_NOUNS = word_set(
    "way thing stuff one kind sort type reason time fact idea extent amount lot something someone"
    " somebody chance possibility belief claim hope impression feeling evidence sense case"
    " anytime"
)
_SELECTIVE = word_set("first second last next same very other such more less")
_SEEKING = word_set("want need seek look require prefer wish avoid imagine search")


class Modifier(NamedTuple):
    """A phrase, the noun that it is about as a new sentence would put it, and the clause left."""

    phrase: Tree
    noun: Tree
    core: Tree


def noun_phrases(tree: Tree, path: Path = ()) -> Iterator[tuple[Path, Tree]]:
    """Outer ones first. Those within a conjunct wait until that has a sentence of its own."""
    for below, child in children(tree, path):
        if child.label == "NP":
            yield below, child
        if not is_coordination(child):
            yield from noun_phrases(child, below)


def asides(clause: Clause, *labels: str) -> Iterator[Modifier]:
    """Non-restrictive modifiers, which hold whatever the clause around them says."""
    for path, noun, modifier in _modified(clause, labels):
        if is_set_off(clause.tree, path):
            # As a subject "bees" is the kind, but in "Ann keeps bees" it is some of them.
            some = is_bare(noun) and is_plural(noun) and path[:-1] != clause.subject_path
            yield Modifier(modifier, mention(noun, restricted=some), cut(clause.tree, path))


def restrictions(clause: Clause, *labels: str) -> Iterator[Modifier]:
    """Restrictive modifiers, where the clause still follows from the sentence without them."""
    for path, noun, modifier in _modified(clause, labels):
        place = path[:-1]
        if is_set_off(clause.tree, path) or not _is_particular(clause, place, noun):
            continue
        if is_bare(noun) and modifier.label == "VP" and verb_tag(modifier) == "VBG":
            continue  # "ice turning to water" may be an event, not a kind of ice
        core = cut(clause.tree, path)
        if is_bare(noun) and _could_mean_all(clause, place, noun):
            core = replace(core, place, with_determiner(at(core, place), "some"))
        yield Modifier(modifier, mention(noun, restricted=True), core)


def _modified(clause: Clause, labels: tuple[str, ...]) -> Iterator[tuple[Path, Tree, Tree]]:
    for place, node in noun_phrases(clause.tree):
        below = children(node, place)
        if len(below) > 1 and below[0][1].label == "NP" and not is_coordination(node):
            path, modifier = below[-1]
            if modifier.label in labels:
                yield path, phrase("NP", *node.branches[: path[-1]]), modifier


def _is_particular(clause: Clause, place: Path, noun: Tree) -> bool:
    """Whether the noun phrase picks out something that exists, and says what without help."""
    above = [at(clause.tree, place[:length]) for length in range(1, len(place))]
    if (
        not clause.predicate_path
        or any(node.label not in ("VP", "PP", "NP") for node in above)
        or any(node.label == "NP" and is_quantified(node) for node in (*above, noun))
        or not head(noun).label.startswith("NN")
        or head_lemma(noun) in _EMPTY_NOUNS
        or not _SELECTIVE.isdisjoint(lower_words(nucleus(noun)))
        or any(word.label in ("JJR", "JJS", "RBR", "RBS") for word in leaves(noun))
        or (clause.subject is not None and wording(clause.subject) == "it" and clause.verb == "be")
    ):
        return False
    if is_definite(noun):
        return True
    if place == clause.subject_path:
        return is_bare(noun) or not clause.is_negative
    unreal = clause.is_order or clause.tense == "MD" or clause.verb in _SEEKING
    return not (unreal or clause.is_negative or clause.is_general)


def _could_mean_all(clause: Clause, place: Path, noun: Tree) -> bool:
    """That snakes which bite are feared does not mean that snakes are, only that some are."""
    if place == clause.subject_path:
        return True
    return is_plural(noun) and clause.verb != "be" and at(clause.tree, place[:-1]).label == "VP"
