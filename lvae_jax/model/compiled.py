"""The one jitted entry to a trained network, so that equal calls share a compilation."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from lvae_jax.nn.weights import Skeleton, Weights
from lvae_jax.parallel import hosts
from lvae_jax.parallel.mesh import Layout


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def applied(
    skeleton: Skeleton[Any],
    layout: Layout,
    method: Callable[..., Any],
    options: tuple[tuple[str, Any], ...],
    weights: Weights,
    *inputs: Any,
) -> Any:
    with layout.in_use():
        outputs = method(skeleton.fill(weights), *inputs, **dict(options))
    # Each row is computed once, and then every host has it.
    return (
        jax.lax.with_sharding_constraint(outputs, layout.replicated) if hosts.several() else outputs
    )


def run(
    skeleton: Skeleton[Any],
    layout: Layout,
    method: Callable[..., Any],
    options: tuple[tuple[str, Any], ...],
    weights: Weights,
    inputs: tuple[Any, ...],
) -> Any:
    """From rows on the host to rows on the host."""
    placed = layout.place_rows(inputs)
    with hosts.waiting("running the model"):
        return jax.device_get(applied(skeleton, layout, method, options, weights, *placed))


def in_blocks(compute: Callable[[Any, int], Any], inputs: Any, size: int) -> Any:
    """Over trees of arrays with the same rows. `compute` gets `size` rows and the first's index."""
    count, found = len(jax.tree.leaves(inputs)[0]), []
    for first in range(0, count, size):
        rows = np.arange(first, first + size) % count
        found.append(compute(jax.tree.map(operator.itemgetter(rows), inputs), first))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *found)


def power_of_two(least: int) -> int:
    return 1 << (int(least) - 1).bit_length()
