"""Definition roles from a gloss's tree alone. No dictionary's links are consulted."""

from collections.abc import Callable

from lvae_jax.semantics.definitions.definition import Definition
from lvae_jax.semantics.definitions.differentiae import differentiae, gives_purpose_or_origin
from lvae_jax.semantics.definitions.gloss import (
    Labelled,
    Words,
    leading,
    statements,
    without_brackets,
    words_of,
)
from lvae_jax.semantics.definitions.nouns import accessory_determiner, head_position, noun_gloss
from lvae_jax.semantics.definitions.verbs import is_verb_gloss, verb_gloss
from lvae_jax.semantics.trees import Tree


def definition_of(tree: Tree) -> Definition:
    """Labels any tree. The gloss of an adjective or an adverb has no supertype."""
    words = words_of(tree)
    tags = ["O"] * len(words)
    for run, role in _labelled(words):
        previous = None
        for word in run:  # brackets may have cut the run in two
            tags[word.position] = ("I-" if previous == word.position - 1 else "B-") + role
            previous = word.position
    return Definition(tuple(word.text for word in words), tuple(tags))


def _labelled(words: Words) -> Labelled:
    outside, asides = without_brackets(words)
    for aside in asides:
        yield aside, "associated-fact"
    parts = statements(outside)
    if not parts:
        return
    opens_alike, label = _kind(parts[0])
    yield from label(parts[0])
    for part in parts[1:]:
        if opens_alike(part):
            yield from label(part)
        elif gives_purpose_or_origin(part):
            yield from differentiae(part)
        else:
            yield part, "associated-fact"


def _kind(words: Words) -> tuple[Callable[[Words], bool], Callable[[Words], Labelled]]:
    """How to tell a second definition of the same word, and how to label either."""
    if is_verb_gloss(words):
        return is_verb_gloss, verb_gloss
    return (_is_modifier, _modifier_gloss) if _is_modifier(words) else (_is_noun_phrase, noun_gloss)


def _is_modifier(words: Words) -> bool:
    """Whether it opens as "of or relating to", "having" or "quick to" do, with no noun phrase."""
    first = words[0]
    if first.is_a("IN", "TO") or leading("not|having|lacking|being|relating|capable", words):
        return True
    if first.is_a("DT", "CD") or accessory_determiner(words):
        return False
    if first.is_a("VBG", "VBN", "VBD") and first.opens_verb_phrase:
        return True
    head = head_position(words)
    return head is None or not words[head].is_a("NN")


def _is_noun_phrase(words: Words) -> bool:
    """Whether a later statement defines the noun anew, and is no sentence about it."""
    head = head_position(words[1:])
    if not leading("a|an|any", words) or head is None:
        return False
    return not any(word.is_a("VBZ", "VBP", "VBD", "MD") for word in words[head + 2 : head + 3])


def _modifier_gloss(words: Words) -> Labelled:
    if leading(r"of or (\w+ing|related) to", words):
        yield words, "differentia-quality"
    else:
        yield from differentiae(words)
