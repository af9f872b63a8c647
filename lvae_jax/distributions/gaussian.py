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

    def sample(
        self, key: PRNGKeyArray, shape: tuple[int, ...] = ()
    ) -> Float[Array, "*batch latent"]:
        """Reparameterised, so gradients reach the mean and the variance."""
        return jnp.asarray(self._normal().sample(seed=key, sample_shape=shape))

    def log_prob(self, z: Float[Array, "*batch latent"]) -> Float[Array, "*batch"]:
        return jnp.sum(self._normal().log_prob(z), axis=-1)

    def kl(self, other: "DiagonalGaussian") -> Float[Array, "*batch latent"]:
        """KL(self || other) of each dimension, in nats."""
        return jnp.asarray(self._normal().kl_divergence(other._normal()))

    def _normal(self) -> Any:
        import distrax  # slow to import, and plain encoding and decoding never get here

        return distrax.Normal(self.mean, jnp.exp(self.log_variance / 2))
