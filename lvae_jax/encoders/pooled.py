"""A pretrained transformer, pooled to one vector a sentence."""

import dataclasses
from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.transformer import Transformer
from lvae_jax.backbones.tuning import Tuned
from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.encoders.whitening import Whitening
from lvae_jax.nn.precision import Precision


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoder(Tuned):
    kind = "pooled"

    pooling: Literal["mean", "sqrt_mean", "cls", "pooler"] = "mean"
    """`sqrt_mean` divides the sum by the root of the length; `pooler` is BERT's layer on `cls`."""
    states: tuple[int, ...] = (-1,)
    """The states that are pooled and joined: 0 is the embeddings, -1 the last layer that runs."""
    whiten: int = bounded(0, least=0)
    """Keep at most this many whitened principal components; 0 leaves the features as they are."""

    def build(
        self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> "PooledEncoder":
        used = dataclasses.replace(self.shortened(architecture), pooler=self.pooling == "pooler")
        if not self.states or any(not -used.layers - 1 <= s <= used.layers for s in self.states):
            raise InputError(
                f"encoder.states must name states from 0 to {used.layers}, not {list(self.states)}"
            )
        return PooledEncoder(self, Transformer(used, self.adaptation(precision), rngs))


class PooledEncoder(nnx.Module):
    def __init__(self, config: Encoder, backbone: Transformer) -> None:
        self.config, self.backbone = config, backbone
        self.pooled_width = pooled_width = len(config.states) * backbone.architecture.width
        self.width = min(config.whiten or pooled_width, pooled_width)
        self.whitening = Whitening(pooled_width, self.width) if config.whiten else None

    def pooled(self, tokens: Tokens) -> Float[Array, "batch pooled"]:
        """The costly part, which is cached when the backbone is frozen."""
        mask = jnp.asarray(tokens.mask)
        states = self.backbone(jnp.asarray(tokens.ids), mask)
        return jnp.concatenate([self._pool(states[i], mask) for i in self.config.states], axis=1)

    def features(self, pooled: Float[Array, "batch pooled"]) -> Float[Array, "batch features"]:
        return pooled if self.whitening is None else self.whitening(pooled)

    def _pool(
        self, state: Float[Array, "batch seq embed"], mask: Bool[Array, "batch seq"]
    ) -> Float[Array, "batch embed"]:
        pooling = self.config.pooling
        if pooling in ("cls", "pooler"):
            first = state[:, 0]
            return jnp.tanh(self.backbone.pooler(first)) if pooling == "pooler" else first
        count = jnp.maximum(mask.sum(axis=1, keepdims=True), 1)
        total = jnp.where(mask[..., None], state, 0).sum(axis=1)
        return total / (count if pooling == "mean" else jnp.sqrt(count))
