"""Codes laid out in a plane."""

import warnings
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from lvae_jax.probes.subject import Codes

FEWEST_POINTS = 5

Points = Float[np.ndarray, "rows 2"]


def pca(codes: Codes, seed: int) -> Points:
    from sklearn.decomposition import PCA

    return np.asarray(PCA(2, svd_solver="full").fit_transform(codes))


def tsne(codes: Codes, seed: int) -> Points:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(codes) - 1) / 3)
    return np.asarray(TSNE(perplexity=perplexity, random_state=seed).fit_transform(codes))


def umap(codes: Codes, seed: int) -> Points:
    from scipy.spatial.distance import cdist
    from umap import UMAP

    neighbours = min(15, len(codes) - 1)
    layout = UMAP(neighbours, min_dist=0.1, metric="precomputed", random_state=seed, n_jobs=1)
    return np.asarray(layout.fit_transform(cdist(codes, codes)))


MAPS: dict[str, Callable[[Codes, int], Points]] = {"pca": pca, "tsne": tsne, "umap": umap}


def laid_out(name: str, codes: Codes, seed: int) -> Points:
    wide = np.pad(codes.astype(np.float64), ((0, 0), (0, max(0, 2 - codes.shape[1]))))
    if not np.ptp(wide, axis=0).any():  # t-SNE crashes on points that are all the same
        return np.zeros((len(codes), 2))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # UMAP warns of features that we do not use
        return np.nan_to_num(MAPS[name](wide, seed))
