"""The network: encoder, bottleneck, injections and decoder, joined."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.bottlenecks.bottleneck import LatentSpace
from lvae_jax.data.tokens import Tokens
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.generation.beam import beam_search
from lvae_jax.generation.sampling import generate
from lvae_jax.generation.strategy import Decoding
from lvae_jax.injections.injection import Cue, Injector
from lvae_jax.nn.steering import Steering
from lvae_jax.objectives.term import Outputs

Source = Tokens | Float[Array | np.ndarray, "batch pooled"]
"""The encoder's tokens or, if it is frozen, what it made of them earlier."""


class Batch(NamedTuple):
    source: Source
    target: Tokens
    weights: Float[Array | np.ndarray, " batch"]
    labels: dict[str, Float[Array | np.ndarray, "batch width"]] | None = None
    """By kind, those of each supervised term."""


class Autoencoder(nnx.Module):
    def __init__(
        self,
        encoder: PooledEncoder,
        bottleneck: LatentSpace,
        injections: dict[str, Injector],
        decoder: CausalDecoder,
    ) -> None:
        self.encoder, self.bottleneck, self.decoder = encoder, bottleneck, decoder
        self.injections = nnx.Dict(injections)

    def __call__(self, batch: Batch, key: PRNGKeyArray) -> Outputs:
        """One training pass, with a sampled latent."""
        noise_key, dropout_key = jax.random.split(key)
        evidence = self.evidence(batch.source)
        z = self.bottleneck.draw(evidence, noise_key)
        densities = self.bottleneck.densities(evidence, z)
        word_key = jax.random.fold_in(dropout_key, len(self.injections))
        return Outputs(
            posterior=densities.posterior,
            z=z,
            kl=densities.kl,
            nll=self.decoder.nll(batch.target, self.steer(z, dropout_key), word_key),
            tokens=jnp.sum(batch.target.mask, axis=1, dtype=jnp.float32),
            weights=jnp.asarray(batch.weights),
        )

    def pooled(self, tokens: Tokens) -> Float[Array, "batch pooled"]:
        return self.encoder.pooled(tokens)

    def evidence(self, source: Source) -> DiagonalGaussian:
        pooled = self.pooled(source) if isinstance(source, Tokens) else jnp.asarray(source)
        return self.bottleneck.evidence(self.encoder.features(pooled))

    def means(self, source: Source) -> Float[Array, "batch latent"]:
        return self.bottleneck.draw(self.evidence(source), None)

    def in_detail(self, tokens: Tokens) -> tuple[Array, Array, Array, Array]:
        """The posterior's mean, deviation and KL in each dimension, and the pooled features."""
        evidence = self.evidence(pooled := self.pooled(tokens))
        found = self.bottleneck.densities(evidence, mean := self.bottleneck.draw(evidence, None))
        deviation = jnp.broadcast_to(jnp.exp(found.posterior.log_variance / 2), mean.shape)
        return mean, deviation, found.kl, pooled

    def nll(self, target: Tokens, z: Float[Array, "batch latent"]) -> Float[Array, " batch"]:
        return self.decoder.nll(target, self.steer(z))

    def steer(
        self, z: Float[Array, "batch latent"], dropout_key: PRNGKeyArray | None = None
    ) -> Steer:
        def steering(said: Array) -> Steering:
            parts = []
            for index, kind in enumerate(sorted(self.injections)):
                key = None if dropout_key is None else jax.random.fold_in(dropout_key, index)
                parts.append(self.injections[kind](Cue(z, said, key)))
            return functools.reduce(Steering.joined, parts)

        return steering

    def generate(
        self,
        z: Float[Array, "batch latent"],
        seeds: Int[Array, " batch"],
        rows: Int[Array, " batch"],
        limits: Int[Array, " batch"] | None = None,
        *,
        decoding: Decoding,
        end: int,
        length: int,
        retiring: bool = False,
    ) -> Int[Array, "batch length"]:
        """`limits` and `retiring` do not apply to beam search."""

        def step(ids: Array, index: Array, state: Any) -> tuple[Array, Any]:
            z, before = state  # so that each latent follows its row wherever that is moved
            logits, after = self.decoder.step(ids, index, before, self.steer(z))
            return logits, (z, after)

        z = jnp.repeat(z, decoding.beams, axis=0)
        state = z, self.decoder.initial_state(len(z), length, self.steer(z))
        ends = {"start": self.decoder.start, "end": end, "length": length}
        if decoding.beams > 1:
            return beam_search(step, state, len(rows), decoding, **ends)
        keys = jax.vmap(jax.random.fold_in)(jax.vmap(jax.random.key)(seeds), rows)
        return generate(step, state, keys, decoding, **ends, limits=limits, retiring=retiring)
