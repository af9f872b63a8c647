"""Paths and sums of sentences that have a vector a token, position by position.

Last tokens are end markers, so they go with each other whatever the lengths are.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.probes.paths import Path, Point

States = Float[np.ndarray, "tokens embed"]

_GAP = 0.5  # so that replacing a token by an unrelated one costs a deletion and an insertion


def by_position(
    start: np.ndarray, end: np.ndarray, steps: int, path: Callable[[Point, Point, int], Path]
) -> list[np.ndarray]:
    """The length moves evenly. A position that only one sentence has keeps its value."""
    shared, longer = min(len(start), len(end)) - 1, max(start, end, key=len)
    mixed = np.stack([path(start[n], end[n], steps) for n in (*range(shared), -1)], axis=1)
    lengths = np.rint(np.linspace(len(start), len(end), steps)).astype(int)
    return [
        np.concatenate([own[:-1], longer[shared : length - 1], own[-1:]]).astype(start.dtype)
        for own, length in zip(mixed, lengths, strict=True)
    ]


def stepwise(
    start: Int[np.ndarray, ""],
    end: Int[np.ndarray, ""],
    steps: int,
    codebook: Float[np.ndarray, "codes embed"],
) -> Int[np.ndarray, " steps"]:
    """Each code minimises (1 - t) |e - e_before|^2 + t |e - e_end|^2 (Zhang et al. 2024).

    Without the squares, one of those two would always win, and the path would be a single jump.
    """
    codes, halves = [int(start)], np.square(codebook).sum(axis=1) / 2
    for t in np.linspace(0, 1, steps)[1:]:
        aim = ((1 - t) * codebook[codes[-1]] + t * codebook[end]).astype(codebook.dtype)
        codes.append(int((codebook @ aim - halves).argmax()))
    return np.array(codes)


def aligned(start: States, end: States, steps: int) -> list[States]:
    """Makes the cheapest edits from one to the other, from left to right and evenly by cost.

    Every state is one of the two sentences' own, so no third word can come in on the way.
    """
    units = [x[:-1] / np.linalg.norm(x[:-1], axis=1, keepdims=True) for x in (start, end)]
    edits = _cheapest_edits(1 - units[0] @ units[1].T)
    costs = np.maximum([cost for *_, cost in edits], 1e-6)
    due = (costs.cumsum() - costs / 2) / (costs.sum() or 1)
    path = []
    for t in np.linspace(0, 1, steps):
        said = (
            end[new] if at < t else start[old] for (old, new, _), at in zip(edits, due, strict=True)
        )
        path.append(np.concatenate([*said, (end if t > 0.5 else start)[-1:]]))
    return path


def _cheapest_edits(replacing: Float[np.ndarray, "old new"]) -> list[tuple[slice, slice, float]]:
    """Each has its old token, its new one or both, and its cost (Needleman and Wunsch 1970)."""
    rows, columns = replacing.shape
    totals, last = {(0, 0): 0.0}, {}
    for i, j in list(np.ndindex(rows + 1, columns + 1))[1:]:
        moves = [(i - 1, j, _GAP)] * (i > 0) + [(i, j - 1, _GAP)] * (j > 0)
        moves += [(i - 1, j - 1, float(replacing[i - 1, j - 1]))] if i and j else []
        last[i, j] = best = min(moves, key=lambda move: totals[move[:2]] + move[2])
        totals[i, j] = totals[best[:2]] + best[2]
    edits, i, j = [], rows, columns
    while i or j:
        old, new, cost = last[i, j]
        edits.append((slice(old, i), slice(new, j), cost))
        i, j = old, new
    return edits[::-1]


def weighted_sum(sentences: Sequence[States], weights: Sequence[float]) -> States:
    """A position whose own weights do not add up to more than 0 keeps the first sentence's vector
    or, past that sentence's end, is dropped. So A + B - B is A, whatever B's length.
    """
    used = [(x, weight) for x, weight in zip(sentences, weights, strict=True) if weight]
    first, total = sentences[0], sum(weights)
    found = []
    for place in range(max(len(x) for x, _ in used) - 1):
        here = [(x[place], weight) for x, weight in used if place < len(x) - 1]
        net = sum(weight for _, weight in here)
        if len(here) == len(used) or net > 0:
            mean_of = net if np.isclose(total, 1) and net < 1 else 1
            found.append(sum(weight * x for x, weight in here) / mean_of)
        elif place < len(first) - 1:
            found.append(first[place])
    return np.array([*found, sum(weight * x[-1] for x, weight in used)], first.dtype)
