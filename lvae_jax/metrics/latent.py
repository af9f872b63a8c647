"""How much a latent space is used, and how two latent spaces differ.

The measures of two spaces are those of Zhang et al. (2024); their estimators are ours.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

ACTIVE_VARIANCE = 0.01

_Latents = Float[np.ndarray, "rows latent"]

CLUSTERS, RIDGE, _LEAST_VARIANCE = 10, 1e-3, 1e-8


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


def cluster_errors(codes: _Latents, seed: int = 0) -> Float[np.ndarray, " rows"]:
    """Each standardised row's squared distance from its k-means centre, per dimension."""
    from sklearn.cluster import KMeans

    rows = _standardize(codes)
    count = min(CLUSTERS, len(np.unique(rows, axis=0)))
    found = KMeans(count, n_init=3, random_state=seed).fit(rows)
    return np.asarray(np.square(rows - found.cluster_centers_[found.labels_]).mean(axis=1))


def shared_information(first: _Latents, second: _Latents) -> float:
    """Mutual information in nats, as if both were Gaussian, from their canonical correlations."""

    def whitened(codes: _Latents) -> _Latents:
        rows = _standardize(codes)
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        return np.asarray(rows @ axes / np.sqrt(variances.clip(0) + RIDGE))

    correlations = np.linalg.svd(
        whitened(first).T @ whitened(second) / len(first), compute_uv=False
    )
    return float(-np.log1p(-np.square(correlations)).sum() / 2)


def gaussian_kl(first: _Latents, second: _Latents) -> float:
    """The KL divergence, in nats, between diagonal Gaussians fitted to the two spaces."""
    (mean, variance), (other_mean, other) = _fit_gaussians(first, second)
    ratio = variance / other
    return float((ratio - 1 - np.log(ratio) + np.square(mean - other_mean) / other).sum() / 2)


def gaussian_wasserstein(first: _Latents, second: _Latents) -> float:
    """The 2-Wasserstein distance between diagonal Gaussians fitted to the two spaces."""
    (mean, variance), (other_mean, other) = _fit_gaussians(first, second)
    return float(np.linalg.norm(np.r_[mean - other_mean, np.sqrt(variance) - np.sqrt(other)]))


def _fit_gaussians(*spaces: _Latents) -> list[tuple[np.ndarray, np.ndarray]]:
    """The mean and variance of each space, over as many first dimensions as all of them have."""
    cut = [x[:, : min(x.shape[1] for x in spaces)].astype(np.float64) for x in spaces]
    return [(x.mean(axis=0), x.var(axis=0) + _LEAST_VARIANCE) for x in cut]


def _standardize(codes: _Latents) -> _Latents:
    wide = codes.astype(np.float64)
    return np.asarray((wide - wide.mean(axis=0)) / np.sqrt(wide.var(axis=0) + _LEAST_VARIANCE))
