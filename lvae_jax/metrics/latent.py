"""How much a latent space is used."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

ACTIVE_VARIANCE = 0.01


def active_units(
    means: Float[Array, "batch latent"], weights: Float[Array, " batch"] | None = None
) -> Int[Array, ""]:
    """Dimensions whose mean varies across sentences (Burda et al. 2016); weight 0 drops a row."""
    weights = (jnp.ones(len(means)) if weights is None else weights)[:, None]
    centred = means - (weights * means).sum(axis=0) / weights.sum()
    variance = (weights * centred**2).sum(axis=0) / jnp.maximum(weights.sum() - 1, 1)
    return (variance >= ACTIVE_VARIANCE).sum()


def mutual_information(
    z: Float[Array, "batch latent"], log_posteriors: Callable[[Array], Float[Array, " batch"]]
) -> Float[Array, ""]:
    """I(x; z) in nats: the mean of log q(z|x) - log q(z), from one draw of each posterior.

    `log_posteriors` gives a point's density under each of the N. q(z) is their average, so the
    estimate cannot exceed log N. Both densities are taken at the same draw: their noise cancels,
    and identical posteriors give exactly 0.
    """

    def log_ratio(drawn: tuple[Array, Array]) -> Array:
        point, row = drawn
        densities = log_posteriors(point)
        return densities[row] - jax.nn.logsumexp(densities) + jnp.log(len(z))

    return jnp.mean(jax.lax.map(log_ratio, (z, jnp.arange(len(z))), batch_size=32))
