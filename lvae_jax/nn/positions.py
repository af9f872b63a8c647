"""Positions that act inside attention: rotary ones, and T5's learned bias by distance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Heads = Float[Array, "batch heads seq head"]


class Rotation(NamedTuple):
    cos: Float[Array, "#batch 1 seq pairs"]
    sin: Float[Array, "#batch 1 seq pairs"]

    @classmethod
    def at(
        cls, positions: Int[Array, "#batch seq"], frequencies: Sequence[float], gain: float
    ) -> "Rotation":
        angles = positions[:, None, :, None] * np.array(frequencies, np.float32)
        return cls(gain * jnp.cos(angles), gain * jnp.sin(angles))

    def __call__(self, x: Heads) -> Heads:
        """Number i of a head's first half is paired with number i of its second."""
        a, b = jnp.split(x, 2, axis=-1)
        return jnp.concatenate([a * self.cos - b * self.sin, b * self.cos + a * self.sin], axis=-1)


def distance_buckets(
    length: int, buckets: int, reach: int, *, causal: bool
) -> Int[np.ndarray, "queries keys"]:
    """Half of the buckets hold one distance each; the rest widen evenly in the log up to `reach`.

    Unless `causal`, keys before and after the query each get half of all the buckets.
    """
    behind = np.arange(length)[:, None] - np.arange(length)
    if causal:
        distance, first = np.maximum(behind, 0), np.zeros_like(behind)
    else:
        buckets //= 2
        distance, first = np.abs(behind), buckets * (behind < 0)
    exact = buckets // 2
    # In float32, as it was in training: a distance on a bucket's edge can fall either way.
    growth = np.log(np.float32(np.maximum(distance, exact)) / exact) / math.log(reach / exact)
    far = np.minimum(exact + (growth * (buckets - exact)).astype(int), buckets - 1)
    return first + np.where(distance < exact, distance, far)
