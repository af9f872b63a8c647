"""The one jitted entry to a trained network, so that equal calls share a compilation."""

import functools
from collections.abc import Callable
from typing import Any

import jax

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


def power_of_two(least: int) -> int:
    return 1 << (int(least) - 1).bit_length()
