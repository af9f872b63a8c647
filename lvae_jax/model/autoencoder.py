"""The network: encoder, bottleneck, injections and decoder, joined."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.bottlenecks.bottleneck import Densities, LatentSpace
from lvae_jax.conditions.condition import Conditioner
from lvae_jax.data.attributes import Values
from lvae_jax.data.tags import TagIds
from lvae_jax.data.tokens import Tokens
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.generation.search import search
from lvae_jax.generation.strategy import Decoding
from lvae_jax.injections.injection import Cue, Injector
from lvae_jax.nn.steering import Said, Steering
from lvae_jax.nn.weights import held
from lvae_jax.objectives.term import Outputs
from lvae_jax.reviewers.review import Reviewer, Seen

Source = Tokens | Float[Array | np.ndarray, "batch pooled"]
"""The encoder's tokens or, if it is frozen, what it made of them earlier."""


class Batch(NamedTuple):
    source: Source
    target: Tokens
    weights: Float[Array | np.ndarray, " batch"]
    labels: dict[str, Float[Array | np.ndarray, "batch width"]] | None = None
    """By kind, those of each supervised term."""
    tags: TagIds | None = None
    partners: Any = None
    """For a latent of two groups."""
    values: Values | None = None
    """Of the attributes."""


class Autoencoder(nnx.Module):
    def __init__(
        self,
        encoder: PooledEncoder,
        bottleneck: LatentSpace,
        injections: Mapping[str, tuple[Injector, slice]],
        decoder: CausalDecoder,
        condition: Conditioner,
    ) -> None:
        """Each injection comes with the part of the latent that it reads."""
        self.encoder, self.bottleneck, self.decoder = encoder, bottleneck, decoder
        self.injections = nnx.Dict({kind: own for kind, (own, _) in injections.items()})
        self.routes = tuple((kind, x.start, x.stop) for kind, (_, x) in sorted(injections.items()))
        self.condition, self.reviewers = condition, nnx.Dict(dict[str, Reviewer]())

    @property
    def reads_features(self) -> bool:
        """Whether training can start from what the encoder made of each sentence earlier."""
        return self.encoder.is_fixed

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        """One training pass, with a sampled latent."""
        noise_key, dropout_key = jax.random.split(key)
        word_key, tag_key, source_key, review_key = (
            jax.random.fold_in(dropout_key, len(self.injections) + n) for n in range(4)
        )
        space, tags = self.bottleneck, self._read(batch.tags, tag_key)
        evidence = self.evidence(self._noised(batch.source, source_key), tags)
        z = space.draw_in_training(evidence, noise_key)
        unfolded = space.relaxed(evidence, z, noise_key)
        tags = self.condition.in_training(tags, tag_key)
        densities = self.densities(evidence, z, tags)
        steer = self._steer(unfolded, dropout_key, tags)
        hidden = self.decoder.hidden(batch.target, steer, word_key)
        nll = self.decoder.nll_given(hidden, batch.target, word_key)
        seen = Seen(
            *(space, evidence, z, unfolded, nll, batch.target, batch.values, review_key),
            decoder=self.decoder,
            densities=lambda z: self.densities(evidence, z, tags),
            steer=lambda z: self.steer(z, tags=tags),
            say=functools.partial(self._greedy, batch),
        )
        return Outputs(
            posterior=densities.moments,
            z=z,
            kl=densities.kl,
            nll=nll + self.condition.loss(hidden, batch.target, tags),
            tokens=jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32),
            weights=jnp.asarray(batch.weights),
            by_term=self._reviewed(seen),
        )

    def pooled(self, tokens: Tokens) -> Float[Array, "batch pooled"]:
        return self.encoder.pooled(tokens)

    def features(self, source: Source) -> Float[Array, "batch features"]:
        pooled = self.pooled(source) if isinstance(source, Tokens) else jnp.asarray(source)
        return self.encoder.features(pooled)

    def evidence(self, source: Source, tags: TagIds | None = None) -> DiagonalGaussian:
        features = self.condition.features(self.features(source), self._read(tags))
        return self.bottleneck.evidence(features)

    def densities(
        self, evidence: DiagonalGaussian, z: Float[Array, "batch latent"], tags: TagIds | None
    ) -> Densities:
        return self.bottleneck.densities(evidence, z).under(self.prior(tags))

    def prior(self, tags: TagIds | None) -> DiagonalGaussian | None:
        return self.condition.prior(self._read(tags))

    def means(self, source: Source, tags: TagIds | None = None) -> Float[Array, "batch latent"]:
        return self.bottleneck.draw(self.evidence(source, tags), None)

    def in_detail(
        self, tokens: Tokens, tags: TagIds | None = None
    ) -> tuple[Array, Array, Array, Array]:
        """The posterior's mean, deviation and KL in each dimension, and the pooled features."""
        pooled = self.pooled(tokens)
        evidence = self.evidence(pooled if self.reads_features else tokens, tags)
        mean, drawn = (self.bottleneck.draw(evidence, key) for key in (None, jax.random.key(0)))
        log_variance = self.densities(evidence, mean, tags).posterior.log_variance
        deviation = jnp.broadcast_to(jnp.exp(log_variance / 2), mean.shape)
        return mean, deviation, self.densities(evidence, drawn, tags).kl, pooled

    def nll(
        self, target: Tokens, z: Float[Array, "batch latent"], tags: TagIds | None = None
    ) -> Float[Array, " batch"]:
        return self.decoder.nll(target, self.steer(z, tags=tags))

    def steer(
        self,
        z: Float[Array, "batch latent"],
        dropout_key: PRNGKeyArray | None = None,
        tags: TagIds | None = None,
    ) -> Steer:
        return self._steer(self.bottleneck.unfolded(z), dropout_key, tags)

    def generate(
        self,
        z: Float[Array, "batch latent"],
        seeds: Int[Array, " batch"],
        rows: Int[Array, " batch"],
        limits: Int[Array, " batch"] | None = None,
        tags: TagIds | None = None,
        **options: Any,
    ) -> Int[Array, "batch length"]:
        def steer(given: Any) -> Steer:
            return self.steer(given[0], tags=given[1])

        return search(self.decoder, steer, (z, tags), seeds, rows, limits, **options)

    def _steer(
        self, z: Float[Array, "batch unfolded"], dropout_key: PRNGKeyArray | None, tags: Any
    ) -> Steer:
        read = self._read(tags)

        def steering(said: Said) -> Steering:
            parts = []
            for index, (kind, start, stop) in enumerate(self.routes):
                key = None if dropout_key is None else jax.random.fold_in(dropout_key, index)
                parts.append(self._injected(kind, Cue(z[:, start:stop], said.total, key), said))
            return functools.reduce(Steering.joined, [*parts, self.condition.steering(read, said)])

        return steering

    def _injected(self, kind: str, cue: Cue, said: Said) -> Steering:
        return self.injections[kind](cue)

    def _read(self, tags: Any, key: PRNGKeyArray | None = None) -> Any:
        return self.condition.read(tags, self.decoder.backbone, key)

    def _noised(self, source: Source, key: PRNGKeyArray) -> Source:
        return self.encoder.noised(source, key) if isinstance(source, Tokens) else source

    def _greedy(
        self, batch: Batch, z: Float[Array, "batch latent"], end: int
    ) -> Int[Array, "batch length"]:
        rows, length = jnp.arange(len(z)), batch.target.ids.shape[1]
        options = {"decoding": Decoding(), "end": end, "length": length}
        return held(self).generate(
            jax.lax.stop_gradient(z), rows, rows, None, batch.tags, **options
        )

    def _reviewed(self, seen: Seen) -> dict[str, Any]:
        keys = (jax.random.fold_in(seen.key, n) for n in range(len(self.reviewers)))
        keyed = zip(sorted(self.reviewers), keys, strict=True)
        return {kind: self.reviewers[kind](seen._replace(key=key)) for kind, key in keyed}
