"""The network of a semantic latent. It is given the decoder's tokens of each sentence as tags."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.bottlenecks.semantic import SemanticSpace
from lvae_jax.conditions.condition import Conditioner
from lvae_jax.data.tags import PAST_END, TagIds
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.generation.search import search
from lvae_jax.injections.injection import Cue, Injector
from lvae_jax.injections.pointer import Pointable, Pointer
from lvae_jax.injections.remainder import Subtracting
from lvae_jax.model.autoencoder import Autoencoder, Batch, Source
from lvae_jax.model.ordered import as_tags
from lvae_jax.nn.steering import Said, Steering
from lvae_jax.objectives.term import Outputs

Latents = Float[Array, "batch latent"]


class Blend(NamedTuple):
    """What the decoder is given in training: sum_m shares[m] * z(sentence m) + shift."""

    pooled: Float[Any, "batch sentences pooled"]
    tags: Int[Any, "batch sentences seq"]
    shares: Float[Any, "batch sentences latent"]
    shift: Float[Any, "batch latent"]


class SemanticAutoencoder(Autoencoder):
    bottleneck: SemanticSpace

    def __init__(
        self,
        encoder: PooledEncoder,
        bottleneck: SemanticSpace,
        injections: Mapping[str, tuple[Injector, slice]],
        decoder: CausalDecoder,
        pointer: Pointer,
    ) -> None:
        super().__init__(encoder, bottleneck, injections, decoder, Conditioner())
        self.pointer = pointer

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        noise_key, dropout_key = jax.random.split(key)
        if (blend := batch.partners) is None:
            mean = self.evidence(batch.source, as_tags(batch.target)).mean
        else:
            each = self._vectors(self.encoder.features(blend.pooled), blend.tags)
            mean = (blend.shares * each).sum(axis=1) + blend.shift
        evidence = self.bottleneck.evidence(mean)
        z = evidence.sample(noise_key)
        return Outputs(
            posterior=evidence,
            z=z,
            kl=self.densities(evidence, z, None).kl,
            nll=self.decoder.nll(batch.target, self.steer(z, dropout_key), dropout_key),
            tokens=jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32),
            weights=jnp.asarray(batch.weights),
        )

    def evidence(self, source: Source, tags: TagIds | None = None) -> DiagonalGaussian:
        assert tags is not None
        return self.bottleneck.evidence(self._vectors(self.features(source), jnp.asarray(tags)))

    def steer(
        self, z: Latents, dropout_key: PRNGKeyArray | None = None, tags: TagIds | None = None
    ) -> Steer:
        return self._pointing(self._unpacked(z), dropout_key)

    def generate(
        self,
        z: Latents,
        seeds: Int[Array, " batch"],
        rows: Int[Array, " batch"],
        limits: Int[Array, " batch"] | None = None,
        tags: TagIds | None = None,
        **options: Any,
    ) -> Int[Array, "batch length"]:
        """The wording is recovered once, and not at every step."""
        given = self._unpacked(z)
        return search(self.decoder, self._pointing, given, seeds, rows, limits, **options)

    def _vectors(self, features: Array, tags: Array) -> Array:
        return self.bottleneck.vectors(features, jnp.maximum(tags - 1, 0), tags != PAST_END)

    def _unpacked(self, z: Latents) -> tuple[Latents, Pointable]:
        space = self.bottleneck
        found, unfolded = space.candidates(z), space.unfolded(z)
        embeddings = self.decoder.backbone.content(found.ids)
        odds, form = space.token_odds[...][found.ids], unfolded[:, space.groups["form"]]
        return unfolded, self.pointer.prepared(found, embeddings, odds, form)

    def _pointing(
        self, unpacked: tuple[Latents, Pointable], dropout_key: PRNGKeyArray | None = None
    ) -> Steer:
        z, given = unpacked

        def steering(said: Said) -> Steering:
            clues = self.pointer.clues(given, said)
            parts = [Steering(boosts=functools.partial(self.pointer.boosts, given, clues))]
            for index, (kind, _, _) in enumerate(self.routes):
                key = None if dropout_key is None else jax.random.fold_in(dropout_key, 2 + index)
                injector, cue = self.injections[kind], Cue(z, said.total, key)
                if isinstance(injector, Subtracting):
                    summary = self.pointer.summary(given, clues)
                    parts.append(injector.less_said(z[:, None] + summary, cue))
                else:
                    parts.append(injector(cue))
            return functools.reduce(Steering.joined, parts)

        return steering
