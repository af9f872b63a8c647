"""A sentence that is too long for a labeller is labelled in parts, which are then joined."""

from collections.abc import Iterator, Sequence

from lvae_jax.models.heads.chart import ROOT
from lvae_jax.semantics.roles import Frame, Roles
from lvae_jax.semantics.trees import Tree

_BREAKS = ({".", "!", "?"}, {";", ":"}, {","})


def windows(words: Sequence[str], most: int) -> Iterator[slice]:
    """Each ends at the strongest punctuation that leaves it at least a quarter full."""
    start = 0
    while len(words) - start > most:
        ends = range(start + most, start + most // 4, -1)
        end = next((x for marks in _BREAKS for x in ends if words[x - 1] in marks), ends[0])
        yield slice(start, end)
        start = end
    if words:
        yield slice(start, len(words))


def joined_trees(parts: Sequence[Tree]) -> Tree:
    return Tree(ROOT, tuple(child for part in parts for child in part.children))


def joined_roles(parts: Sequence[Roles]) -> Roles:
    words, frames, start = tuple(word for part in parts for word in part.words), [], 0
    for part in parts:
        before, after = ("O",) * start, ("O",) * (len(words) - start - len(part.words))
        frames += [Frame(words, start + x.predicate, before + x.tags + after) for x in part]
        start += len(part.words)
    return Roles(words, tuple(frames))
