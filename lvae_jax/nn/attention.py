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
    visible: Bool[Array, "#batch #seq slots"] | None,
    precision: Precision,
    *,
    bias: Float[Array, "heads seq slots"] | None = None,
    scaled: bool = True,
) -> Float[Array, "batch heads seq head"]:
    """Dot-product attention with a float32 softmax. Neighbouring heads may share their keys.

    The mask is explicit because a plain causal flag is wrong with memory slots or a cache.
    """
    rounding = device_precision(precision)

    def by_group(x: Array) -> Array:
        return x.reshape(len(x), context.keys.shape[1], -1, x.shape[-1])

    scores = jnp.einsum("bhqd,bhkd->bhqk", by_group(queries), context.keys, precision=rounding)
    scores = scores.reshape(*queries.shape[:3], -1)
    if scaled:
        scores *= queries.shape[-1] ** -0.5
    if bias is not None:
        scores += bias
    if visible is not None:
        scores = jnp.where(visible[:, None], scores, jnp.finfo(jnp.float32).min)
    weights = by_group(jax.nn.softmax(scores))
    found = jnp.einsum("bhqk,bhkd->bhqd", weights, context.values, precision=rounding)
    return found.reshape(queries.shape)
