"""Codes laid out in a plane."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from lvae_jax.probes.subject import Codes
from lvae_jax.probes.suite.umap_layout import umap

FEWEST_POINTS = 5

Points = Float[np.ndarray, "rows 2"]


def pca(codes: Codes, seed: int) -> Points:
    from sklearn.decomposition import PCA

    return np.asarray(PCA(2, svd_solver="full").fit_transform(codes))


def tsne(codes: Codes, seed: int) -> Points:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(codes) - 1) / 3)
    return np.asarray(TSNE(perplexity=perplexity, random_state=seed).fit_transform(codes))


MAPS: dict[str, Callable[[Codes, int], Points]] = {"pca": pca, "tsne": tsne, "umap": umap}


def laid_out(name: str, codes: Codes, seed: int) -> Points:
    wide = np.pad(codes.astype(np.float64), ((0, 0), (0, max(0, 2 - codes.shape[1]))))
    if not np.ptp(wide, axis=0).any():  # t-SNE crashes on points that are all the same
        return np.zeros((len(codes), 2))
    return MAPS[name](wide, seed)
