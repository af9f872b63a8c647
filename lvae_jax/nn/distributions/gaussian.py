"""Diagonal Gaussians, as a pytree over distrax."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

LOG_VARIANCE_LIMIT = 20.0


class DiagonalGaussian(NamedTuple):
    mean: Float[Array, "*batch latent"]
    log_variance: Float[Array, "*batch latent"]

    @classmethod
    def standard(cls, size: int) -> "DiagonalGaussian":
        return cls(jnp.zeros(size), jnp.zeros(size))

    @classmethod
    def halves(cls, both: Float[Array, "*batch both"]) -> "DiagonalGaussian":
        """From a network's outputs: the means, and then the log-variances."""
        return cls(*jnp.split(both, 2, axis=-1)).clipped()

    def clipped(self) -> "DiagonalGaussian":
        limited = self.log_variance.clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        return self._replace(log_variance=limited)

    def sample(
        self, key: PRNGKeyArray, shape: tuple[int, ...] = ()
    ) -> Float[Array, "*batch latent"]:
        """Reparameterised, so gradients reach the mean and the variance."""
        return jnp.asarray(self._normal().sample(seed=key, sample_shape=shape))

    def log_prob(self, z: Float[Array, "*batch latent"]) -> Float[Array, "*batch"]:
        return jnp.sum(self.log_probs(z), axis=-1)

    def log_probs(self, z: Float[Array, "*batch latent"]) -> Float[Array, "*batch latent"]:
        """Of each dimension."""
        return jnp.asarray(self._normal().log_prob(z))

    def kl(self, other: "DiagonalGaussian") -> Float[Array, "*batch latent"]:
        """KL(self || other) of each dimension, in nats."""
        return jnp.asarray(self._normal().kl_divergence(other._normal()))

    def _normal(self) -> Any:
        import distrax  # slow to import, and plain encoding and decoding never get here

        return distrax.Normal(self.mean, jnp.exp(self.log_variance / 2))
