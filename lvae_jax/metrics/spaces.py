"""Proxy measures of two latent spaces (Zhang et al. 2024). The estimators are ours."""

import numpy as np
from jaxtyping import Float

Codes = Float[np.ndarray, "rows latent"]

CLUSTERS, RIDGE, _LEAST_VARIANCE = 10, 1e-3, 1e-8


def cluster_errors(codes: Codes, seed: int = 0) -> Float[np.ndarray, " rows"]:
    """Each standardised row's squared distance from its k-means centre, a dimension."""
    from sklearn.cluster import KMeans

    rows = _standardized(codes)
    count = min(CLUSTERS, len(np.unique(rows, axis=0)))
    found = KMeans(count, n_init=3, random_state=seed).fit(rows)
    return np.asarray(np.square(rows - found.cluster_centers_[found.labels_]).mean(axis=1))


def shared_information(first: Codes, second: Codes) -> float:
    """In nats, as if both were Gaussian: from their regularised canonical correlations."""

    def whitened(codes: Codes) -> Codes:
        rows = _standardized(codes)
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        return np.asarray(rows @ axes / np.sqrt(variances.clip(0) + RIDGE))

    correlations = np.linalg.svd(
        whitened(first).T @ whitened(second) / len(first), compute_uv=False
    )
    return float(-np.log1p(-np.square(correlations)).sum() / 2)


def gaussian_kl(first: Codes, second: Codes) -> float:
    (mean, variance), (other_mean, other) = _fits(first, second)
    ratio = variance / other
    return float((ratio - 1 - np.log(ratio) + np.square(mean - other_mean) / other).sum() / 2)


def gaussian_wasserstein(first: Codes, second: Codes) -> float:
    (mean, variance), (other_mean, other) = _fits(first, second)
    return float(np.linalg.norm(np.r_[mean - other_mean, np.sqrt(variance) - np.sqrt(other)]))


def _fits(*spaces: Codes) -> list[tuple[np.ndarray, np.ndarray]]:
    """Diagonal Gaussians, of as many first dimensions as both have."""
    cut = [x[:, : min(x.shape[1] for x in spaces)].astype(np.float64) for x in spaces]
    return [(x.mean(axis=0), x.var(axis=0) + _LEAST_VARIANCE) for x in cut]


def _standardized(codes: Codes) -> Codes:
    wide = codes.astype(np.float64)
    return np.asarray((wide - wide.mean(axis=0)) / np.sqrt(wide.var(axis=0) + _LEAST_VARIANCE))
