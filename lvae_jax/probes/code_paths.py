"""Paths and sums of sentences that have a vector a token, position by position.

Last tokens are end markers, so they go with each other whatever the lengths are.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.probes.paths import Path, Point

States = Float[np.ndarray, "tokens embed"]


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
