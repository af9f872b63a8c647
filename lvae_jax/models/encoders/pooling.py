"""From the states of a sentence's tokens to one vector. Rows are padded on the right."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.backbones.sentence_pipeline import Pooling

Mask = Bool[Array, "batch seq"]
Pooled = Float[Array, "batch embed"]


def pool(pooling: Pooling, state: Hidden, mask: Mask) -> Pooled:
    count = jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
    if pooling == "cls":
        return state[:, 0]
    if pooling == "last":
        return state[jnp.arange(len(state)), count[:, 0] - 1]
    if pooling == "max":
        return jnp.where(mask[..., None], state, state[:, :1]).max(axis=1)
    if pooling == "weighted_mean":
        return _total(state * mask.cumsum(axis=1)[..., None], mask) / (count * (count + 1) / 2)
    return _total(state, mask) / (count if pooling == "mean" else jnp.sqrt(count))


def _total(state: Hidden, mask: Mask) -> Pooled:
    return jnp.where(mask[..., None], state, 0).sum(axis=1)


class AttentionPooling(nnx.Module):
    """A mean with weights softmax(gelu(state . query)), as in Hu et al. (2022)."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.query = nnx.Param(0.1 * width**-0.5 * jax.random.normal(rngs.params(), (width,)))

    def __call__(self, state: Hidden, mask: Mask) -> Pooled:
        scores = jax.nn.gelu((state * self.query[...]).sum(axis=-1))
        return _total(state * jax.nn.softmax(scores, where=mask)[..., None], mask)
