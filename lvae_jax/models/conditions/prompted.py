"""The conditional VAE with a text as its condition (Wang and Wan 2019; Fang et al. 2021)."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tags import PAST_END
from lvae_jax.models.batch import Batch
from lvae_jax.models.conditions.condition import Condition, Conditioner, ConditionSizes, Features
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.backbones.network import Network
from lvae_jax.nn.backbones.transformer import Transformer
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense, standardize
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import UNSTEERED, Prefix, Steering
from lvae_jax.nn.word_starts import WordStarts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prompted(Condition):
    """The decoder reads the prompt and attends to it. Its mean state sets the prior, and joins the
    encoder's features."""

    kind = "prompt"

    column: str = "auto"
    length: int = bounded(40, least=1, most=65_536)
    """Tokens of a prompt."""
    bidirectional: bool = False
    dropout: float = bounded(0.1, least=0, most=0.99)
    """The share of training sentences that lose their prompt, so that the model can do without."""

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        return _Prompted(self, sizes, rngs)


class _Read(NamedTuple):
    memory: tuple[KeyValues, ...]
    mask: Bool[Array, "batch tokens"]
    summary: Float[Array, "batch embed"]
    """Zero without a prompt, which leaves the standard prior."""


class _Prompted(Conditioner):
    def __init__(self, config: Prompted, sizes: ConditionSizes, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs, bias=False)
        self.config = config
        self.to_features = dense(sizes.decoder.width, sizes.features, scale=0.01)
        self.to_prior = dense(sizes.decoder.width, 2 * sizes.latent, scale=0.0)

    def read(self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None) -> _Read | None:
        if batch.prompt is None:
            return None
        assert isinstance(decoder, Transformer)
        ids, mask = (
            jnp.maximum(jnp.asarray(batch.prompt) - 1, 0),
            jnp.asarray(batch.prompt) != PAST_END,
        )
        if key is not None:
            mask &= ~jax.random.bernoulli(key, self.config.dropout, (len(ids), 1))
        states = decoder(ids, mask.at[:, 0].set(True), both_ways=self.config.bidirectional)
        memory = tuple(x.slots_of(state) for x, state in zip(decoder.blocks, states, strict=False))
        total = jnp.where(mask[..., None], standardize(states[-1], 1e-5), 0).sum(axis=1)
        return _Read(memory, mask, total / jnp.maximum(mask.sum(axis=1, keepdims=True), 1))

    def features(self, features: Features, prompt: _Read | None) -> Features:
        return features if prompt is None else features + self.to_features(prompt.summary)

    def prior(self, prompt: _Read | None) -> DiagonalGaussian | None:
        return None if prompt is None else DiagonalGaussian.halves(self.to_prior(prompt.summary))

    def steering(self, prompt: _Read | None, said: Prefix) -> Steering:
        return (
            UNSTEERED
            if prompt is None
            else Steering(memory=prompt.memory, context_mask=prompt.mask)
        )
