"""Runs a transformer's layers over whole sequences: one after another, or as one scanned layer."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from lvae_jax.nn.backbones.block import Block, LayerCache, Sight
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.parallel.rules import along
from lvae_jax.nn.steering import Projected, Remap, Steering, Values


def run_layers(
    blocks: Sequence[Block],
    x: Hidden,
    sight: Sight,
    given: Sequence[LayerCache],
    steering: Steering,
    execution: Execution,
) -> list[Hidden]:
    """The state after each layer."""
    if not blocks:
        return []
    if steering.recode:  # what it notes could not leave a scanned or recomputed layer
        execution = Execution()
    graph, weights = nnx.graphdef(blocks[0]), [nnx.state(block) for block in blocks]
    maps = [functools.partial(steering.mapped, layer) for layer in range(len(blocks))]

    def through(remap: Remap, x: Hidden, *own: Any, number: int = 0) -> Hidden:
        recode = functools.partial(steering.recoded, number)

        def layer(x: Hidden, weights: Any, past: LayerCache) -> Hidden:
            block = nnx.merge(graph, weights)
            return along(block(along(x, "batch"), sight, past, remap, recode=recode)[0], "batch")

        wrapped = (
            jax.checkpoint(layer, prevent_cse=not execution.scan) if execution.remat else layer
        )
        return wrapped(x, *own)

    if not execution.scan:
        states = [x]
        for layer, own in enumerate(zip(weights, given, strict=True)):
            entering = steering.entering(layer, states[-1])
            states.append(through(maps[layer], entering, *own, number=layer))
        return states[1:]

    later = [steering.entering(n, jnp.zeros_like(x)) for n in range(1, len(steering.offsets))]
    offsets = jnp.stack([*later, jnp.zeros_like(x)]) if later else None

    def scanned(x: Hidden, own: tuple[Any, ...]) -> tuple[Hidden, Hidden]:
        layer = own[0]

        def switched(projected: Projected, x: Values) -> Values:
            each = [functools.partial(remap, projected) for remap in maps]
            return jax.lax.switch(layer, each, x) if steering.maps_of(projected) else x

        if offsets is not None:  # layer 0 takes the last, which is zero
            x += offsets[jnp.minimum(layer - 1, len(later))]
        x = through(switched, x, *own[1:])
        return x, x

    stacked = (jax.tree.map(lambda *each: jnp.stack(each), *trees) for trees in (weights, given))
    last, every = jax.lax.scan(
        scanned, steering.entering(0, x), (jnp.arange(len(blocks)), *stacked)
    )
    return [*every[:-1], last]
