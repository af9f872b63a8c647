"""Attention over tokens, extra memory slots and a cache."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.precision import Precision, device_precision


class KeyValues(NamedTuple):
    keys: Float[Array, "batch heads slots head"]
    values: Float[Array, "batch heads slots head"]

    def followed_by(self, other: "KeyValues") -> "KeyValues":
        return KeyValues(*(jnp.concatenate(pair, axis=2) for pair in zip(self, other, strict=True)))

    def written(self, new: "KeyValues", index: Int[Array, ""]) -> "KeyValues":
        """A copy with `new` in the slots from `index` on."""
        write = jax.lax.dynamic_update_slice_in_dim
        return KeyValues(*(write(*pair, index, axis=2) for pair in zip(self, new, strict=True)))


def attend(
    queries: Float[Array, "batch heads seq head"],
    context: KeyValues,
    visible: Bool[Array, "#batch #seq slots"],
    precision: Precision,
) -> Float[Array, "batch heads seq head"]:
    """Scaled dot-product attention with a float32 softmax.

    The mask is explicit because a plain causal flag is wrong with memory slots or a cache.
    """
    rounding = device_precision(precision)
    scores = jnp.einsum("bhqd,bhkd->bhqk", queries, context.keys, precision=rounding)
    scores = scores * queries.shape[-1] ** -0.5
    weights = jax.nn.softmax(jnp.where(visible[:, None], scores, jnp.finfo(jnp.float32).min))
    return jnp.einsum("bhqk,bhkd->bhqd", weights, context.values, precision=rounding)
