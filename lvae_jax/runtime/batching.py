"""The one loop that runs a function over any number of rows, in batches of a few shapes."""

import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Int

from lvae_jax.base.notices import Tally

Rows = Int[np.ndarray, " batch"]


def map_batches(
    compute: Callable[[Rows], Any],
    lengths: Int[np.ndarray, " rows"],
    size: int | Callable[[int], int],
    *,
    ragged: bool = False,
    tally: Tally | None = None,
) -> Any:
    """Groups rows of like length, fills each batch up, calls `compute` and restores the order.

    Args:
        compute: Takes the numbers of a batch's rows, and returns a tree of arrays with a row for
            each. The last batch is filled up with repeats of its own rows.
        lengths: One for each row. Rows of equal length keep their order.
        size: The rows of a batch, or a function of its longest row's length that gives them.
        ragged: Whether the outputs' shapes depend on the batch, so that they cannot be joined.
        tally: Counts the rows that are done.

    Returns:
        The joined outputs or, if they are `ragged`, a list with each row's own.
    """
    waiting = order = np.argsort(-lengths, kind="stable")
    found: list[Any] = []
    while len(waiting):
        count = size(lengths[waiting[0]]) if callable(size) else size
        rows, waiting = waiting[:count], waiting[count:]
        outputs = compute(np.resize(rows, count))
        parts = range(len(rows)) if ragged else [slice(len(rows))]
        found += [jax.tree.map(operator.itemgetter(part), outputs) for part in parts]
        if tally:
            tally.add(len(rows))
    places = np.argsort(order)
    if ragged:
        return [found[place] for place in places]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[places], *found)


def map_arrays(compute: Callable[[Any, int], Any], arrays: Any, size: int) -> Any:
    """Over a tree of arrays with the same rows. `compute` also gets its first row's number."""
    count = len(jax.tree.leaves(arrays)[0])
    return map_batches(
        lambda rows: compute(jax.tree.map(operator.itemgetter(rows), arrays), int(rows[0])),
        np.zeros(count, int),
        size,
    )


def is_filler(rows: Rows) -> Bool[np.ndarray, " batch"]:
    """Which rows of a batch of `map_batches` only repeat others."""
    return np.arange(len(rows)) >= len(np.unique(rows))


def power_of_two(least: int) -> int:
    return 1 << (int(least) - 1).bit_length()
