"""How much a latent space is used."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.distributions.gaussian import DiagonalGaussian

ACTIVE_VARIANCE = 0.01


def active_units(
    means: Float[Array, "batch latent"], weights: Float[Array, " batch"] | None = None
) -> Int[Array, ""]:
    """Dimensions whose mean varies across sentences (Burda et al. 2016); weight 0 drops a row."""
    weights = (jnp.ones(len(means)) if weights is None else weights)[:, None]
    centred = means - (weights * means).sum(axis=0) / weights.sum()
    variance = (weights * centred**2).sum(axis=0) / jnp.maximum(weights.sum() - 1, 1)
    return (variance >= ACTIVE_VARIANCE).sum()


@jax.jit
def mutual_information(posteriors: DiagonalGaussian, key: PRNGKeyArray) -> Float[Array, ""]:
    """I(x; z) in nats: the mean of log q(z|x) - log q(z), with one z drawn for each sentence.

    q(z) is the average of these N posteriors, so the estimate cannot exceed log N. Both densities
    are taken at the same draw: their noise cancels, and identical posteriors give exactly 0.
    """
    z = posteriors.sample(key)

    def log_average(point: Array) -> Array:
        return jax.nn.logsumexp(posteriors.log_prob(point)) - jnp.log(len(z))

    return jnp.mean(posteriors.log_prob(z) - jax.lax.map(log_average, z, batch_size=32))
