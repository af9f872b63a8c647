"""Gradient accumulation that gives the whole batch's gradient, whatever the terms are.

Only the network runs a part at a time. The terms see all its outputs together, so a mean over
sentences, or a threshold on such a mean, is what it would be without the split.
"""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, PRNGKeyArray

from lvae_jax.parallel.rules import along


def in_parts(
    network: Callable[[Any, PRNGKeyArray], Any], batch: Any, key: PRNGKeyArray, parts: int
) -> Any:
    """Every input and output has a row for each example. Each part draws its own noise."""
    if parts == 1:
        return network(batch, key)

    def dealt(rows: Array) -> Array:  # like cards, so that no row changes its device
        return along(rows.reshape(-1, parts, *rows.shape[1:]).swapaxes(0, 1), None, "batch")

    def joined(rows: Array) -> Array:
        return rows.swapaxes(0, 1).reshape(-1, *rows.shape[2:])

    run = jax.checkpoint(lambda part: network(*part), prevent_cse=False)
    outputs = jax.lax.map(run, (jax.tree.map(dealt, batch), jax.random.split(key, parts)))
    return jax.tree.map(joined, outputs)
