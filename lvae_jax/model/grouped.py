"""The network of a latent with one group a role, which is written from the decoder's own tokens."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.bottlenecks.role_groups import RoleSpace
from lvae_jax.conditions.condition import Conditioner
from lvae_jax.data.tags import TagIds
from lvae_jax.data.tokens import Tokens
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.injections.remainder import Telling
from lvae_jax.model.autoencoder import Autoencoder, Source
from lvae_jax.nn.steering import Said, Steering
from lvae_jax.nn.word_starts import WordStarts, of_words


class GroupedAutoencoder(Autoencoder):
    bottleneck: RoleSpace

    def __init__(
        self,
        encoder: PooledEncoder,
        space: RoleSpace,
        telling: Telling,
        decoder: CausalDecoder,
        starts: WordStarts,
    ) -> None:
        super().__init__(
            encoder, space, {"remainder": (telling, slice(None))}, decoder, Conditioner()
        )
        self.starts = starts

    @property
    def reads_features(self) -> bool:
        return False

    def evidence(self, source: Source, tags: TagIds | None = None) -> DiagonalGaussian:
        assert isinstance(source, Tokens)
        ids, mask = jnp.asarray(source.ids), jnp.asarray(source.mask)
        words = jnp.ones_like(ids) if tags is None else jnp.asarray(tags)
        groups = of_words(words, jnp.maximum(self.starts.begun(ids) - 1, 0))
        is_text = (
            jnp.arange(ids.shape[1]) < mask.sum(axis=1, keepdims=True) - 1
        )  # not the end token
        embeddings = self.decoder.backbone.content(ids)
        return self.bottleneck.evidence(self.bottleneck.written(embeddings, groups * is_text))

    def _steer(
        self, z: Float[Array, "batch unfolded"], dropout_key: PRNGKeyArray | None, tags: Any
    ) -> Steer:
        telling = self.injections["remainder"]
        assert isinstance(telling, Telling)

        def steering(said: Said) -> Steering:
            embeddings = self.decoder.backbone.content(jnp.roll(said.ids, -1, axis=1))
            due = self.bottleneck.due(z, embeddings, said.at)
            return telling.of(due).joined(
                Steering(readouts=(lambda _: self.bottleneck.likeness(due),))
            )

        return steering
