"""The conditional VAE (Sohn et al. 2015), with a tag for each word as its condition."""

import dataclasses
import functools
from typing import Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tags import UNKNOWN, TagIds
from lvae_jax.models.batch import Batch
from lvae_jax.models.conditions.condition import Conditioner, ConditionSizes, Features, OnTags
from lvae_jax.nn.backbones.network import Network
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense, Embedding
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Prefix, Steering
from lvae_jax.nn.word_starts import WordStarts, of_words

# The next token may go on with the last word or begin the next; the one after shows a phrase's end.
_WORDS_SEEN = (-1, 0, 1)
_EMBEDDING_GAIN = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Given(OnTags):
    """The posterior reads a summary of the tags, and the decoder those of the words now due."""

    kind = "given"

    prior: Literal["independent", "dependent"] = "independent"
    """The bottleneck's own, or a Gaussian that is computed from the tags."""
    width: int = bounded(64, least=1, most=65_536)
    dropout: float = bounded(0.1, least=0, most=0.99)
    """The share of sentences whose tags only the encoder gets, so that decoding can do without."""

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        assert starts is not None
        return _Given(self, sizes, starts, precision, rngs)


class _Given(Conditioner):
    def __init__(
        self,
        config: Given,
        sizes: ConditionSizes,
        starts: WordStarts,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> None:
        self.config, self.starts, self.words, width = config, starts, sizes.words, config.width
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        self.tags = Embedding.new(config.id_count, width, scale=1.0, rngs=rngs)
        self.places = Embedding.new(sizes.words, width, scale=1.0, rngs=rngs)
        self.to_features = dense(width, sizes.features, scale=0.01)
        seen, decoder = len(_WORDS_SEEN) * width, sizes.decoder
        self.layers = nnx.List(
            [dense(seen, decoder.width, scale=0.01) for _ in range(decoder.layers)]
        )
        self.readout = dense(seen, decoder.width, scale=0.01)
        if config.prior == "dependent":
            self.to_prior = dense(width, 2 * sizes.latent, scale=0.0, precision="float32")

    def read(
        self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None
    ) -> TagIds | None:
        return batch.roles

    def features(self, features: Features, tags: TagIds | None) -> Features:
        return features if tags is None else features + self.to_features(self._summary(tags))

    def in_training(self, tags: TagIds | None, key: PRNGKeyArray) -> TagIds | None:
        if tags is None:
            return None
        return jnp.where(
            jax.random.bernoulli(key, self.config.dropout, (len(tags), 1)), UNKNOWN, tags
        )

    def prior(self, tags: TagIds | None) -> DiagonalGaussian | None:
        if tags is None or self.config.prior == "independent":
            return None
        return DiagonalGaussian.halves(self.to_prior(self._summary(tags)))

    def steering(self, tags: TagIds | None, said: Prefix) -> Steering:
        known = (
            jnp.full((len(said.ids), self.words), UNKNOWN) if tags is None else jnp.asarray(tags)
        )
        begun = self.starts.begun(said.ids)[:, said.at]
        due = jnp.concatenate([self.tags(of_words(known, begun + n)) for n in _WORDS_SEEN], axis=-1)
        first, *later = (layer(due) for layer in self.layers)
        return Steering(
            offsets=(_EMBEDDING_GAIN * first, *later), readouts=(lambda _: self.readout(due),)
        )

    def _summary(self, tags: TagIds) -> Float[Array, "batch width"]:
        """Zero where none is known, which leaves the standard prior."""
        real = (jnp.asarray(tags) > UNKNOWN)[..., None]
        each = self.tags(jnp.asarray(tags)) * (1 + self.places.table[...])
        return jnp.where(real, each, 0).sum(axis=1) / jnp.sqrt(2 * jnp.maximum(real.sum(axis=1), 1))
