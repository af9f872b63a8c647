"""A backbone, pooled to one vector a sentence."""

import dataclasses
from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.encoders.noise import Noise
from lvae_jax.models.encoders.pooling import AttentionPooling, Mask, Pooled, pool
from lvae_jax.models.encoders.stages import Stages
from lvae_jax.models.encoders.whitening import Whitening
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Hidden, Network
from lvae_jax.nn.backbones.sentence_pipeline import SentencePipeline, Stage
from lvae_jax.nn.backbones.tuning import Tuned
from lvae_jax.nn.packing import Packing
from lvae_jax.nn.precision import Precision


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoder(Tuned):
    kind = "pooled"

    pooling: Literal[
        "own", "mean", "sqrt_mean", "weighted_mean", "max", "cls", "last", "pooler", "attention"
    ] = "own"
    """`own` is what a sentence-transformers folder says, and `mean` for any other backbone."""
    states: tuple[int, ...] = (-1,)
    """Those pooled and joined: 0 is the embeddings, -1 the last layer; none means every layer."""
    normalize: bool = False
    whiten: int = bounded(0, least=0)
    """Keep at most this many whitened principal components; 0 leaves the features as they are."""
    bidirectional: bool = False
    """A left-to-right backbone reads both ways."""
    shared: bool = False
    """The decoder's network is the encoder's too."""
    round_trip: bool = False
    """Read what is left of a text after the decoder's tokenizer has cut it, as LangVAE does."""
    noise: Noise = dataclasses.field(default_factory=Noise)

    def build(
        self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> "PooledEncoder":
        pooler = self.pooling == "pooler" and architecture.has_pooler
        used = dataclasses.replace(architecture, pooler=pooler)
        return PooledEncoder(self, self.network(used, precision, rngs), rngs)

    def pipeline(self, architecture: Architecture) -> SentencePipeline:
        """For attention and BERT's pooler, only the stages count."""
        found = SentencePipeline()
        if self.pooling == "own":
            found = architecture.sentence_pipeline or found
        elif self.pooling not in ("pooler", "attention"):
            found = SentencePipeline(poolings=(self.pooling,))
        return dataclasses.replace(found, stages=found.stages + (Stage(),) * self.normalize)


class PooledEncoder(nnx.Module):
    def __init__(self, config: Encoder, backbone: Network, rngs: nnx.Rngs) -> None:
        architecture, layers = backbone.architecture, backbone.architecture.layers
        self.config, self.backbone = config, backbone
        self.states = config.states or tuple(range(1, layers + 1))
        if any(not -layers - 1 <= state <= layers for state in self.states):
            raise InputError(
                f"encoder.states must name states from 0 to {layers}, not {list(self.states)}"
            )
        if config.pooling == "cls" and architecture.causal and not config.bidirectional:
            raise InputError(
                f"encoder.pooling=cls: the first token of a {architecture.family} model sees no "
                "other; use last or mean"
            )
        pipeline = config.pipeline(architecture)
        self.poolings = pipeline.poolings
        if config.pooling == "attention":
            self.attention = nnx.List(
                [AttentionPooling(architecture.width, rngs) for _ in self.states]
            )
        self.stages = Stages(len(self.poolings) * architecture.width, pipeline.stages)
        self.pooled_width = pooled_width = len(self.states) * self.stages.width
        self.width = min(config.whiten or pooled_width, pooled_width)
        self.whitening = Whitening(pooled_width, self.width) if config.whiten else None

    @property
    def is_fixed(self) -> bool:
        """Nothing in it learns or is drawn, so its output can be cached."""
        return not (self.config.noise or nnx.to_flat_state(nnx.state(self, nnx.Param)))

    def noised(self, tokens: Tokens, key: PRNGKeyArray) -> Tokens:
        noise = self.config.noise
        return noise(tokens, self.backbone.architecture.vocabulary, key) if noise else tokens

    def read(self, tokens: Tokens) -> list[Hidden]:
        """The costly part: each token's chosen states."""
        mask = jnp.asarray(tokens.mask)
        states = self.backbone(
            jnp.asarray(tokens.ids),
            mask,
            both_ways=self.config.bidirectional,
            packing=Packing.of(mask, tokens.room),
            segments=None if tokens.segments is None else jnp.asarray(tokens.segments),
        )
        return [states[n] for n in self.states]

    def pooled(self, tokens: Tokens) -> Float[Array, "batch pooled"]:
        mask = jnp.asarray(tokens.mask)
        vectors = (self._pool(index, state, mask) for index, state in enumerate(self.read(tokens)))
        return jnp.concatenate([self.stages(vector) for vector in vectors], axis=1)

    def features(self, pooled: Float[Array, "batch pooled"]) -> Float[Array, "batch features"]:
        if self.whitening is not None:
            return self.whitening(pooled)
        return pooled * self.gain

    @property
    def gain(self) -> float:
        """New layers expect numbers of about size 1, not vectors of length 1."""
        return float(self.stages.width**0.5) if self.stages.normalises else 1.0

    def _pool(self, index: int, state: Hidden, mask: Mask) -> Pooled:
        if self.config.pooling == "attention":
            return self.attention[index](state, mask)
        if self.backbone.architecture.pooler:
            return jnp.tanh(self.backbone.pooler(state[:, 0]))
        return jnp.concatenate([pool(pooling, state, mask) for pooling in self.poolings], axis=1)
