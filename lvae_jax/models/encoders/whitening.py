"""A fixed map to decorrelated features of like size, which makes the layers after it learn fast."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.data.on_disk import DiskArray, row_blocks
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.weights import Fitted

_LEAST_DEVIATION = 1e-3  # of the typical one, so that a constant feature is not blown up


class Whitening(nnx.Module):
    def __init__(self, features: int, components: int) -> None:
        self.mean = Fitted(jnp.zeros(features))
        self.directions = Fitted(jnp.zeros((features, components)))

    def __call__(self, x: Float[Array, "batch features"]) -> Float[Array, "batch components"]:
        mean, directions = jax.lax.stop_gradient((self.mean[...], self.directions[...]))
        return matmul(x - mean, directions, "float32")


def fit_whitening(
    x: Float[np.ndarray, "rows features"] | DiskArray, components: int
) -> dict[str, np.ndarray]:
    """The weights of `Whitening`: principal components of the standardised x, largest first.

    A component of variance v is divided by sqrt(v + 1), so weak ones are not raised to noise.
    """
    totals = (x[rows].sum(axis=0, dtype=np.float64) for rows in row_blocks(len(x)))
    mean = np.asarray(sum(totals)) / len(x)
    blocks = (x[rows] - mean for rows in row_blocks(len(x)))
    covariance = sum(block.T @ block for block in blocks) / len(x)
    deviation = np.sqrt(np.diag(covariance))
    if deviation.mean() <= 1e-5 * np.abs(mean).mean():  # one sentence, repeated
        deviation = np.ones_like(deviation)
    deviation = np.maximum(deviation, _LEAST_DEVIATION * deviation.mean())
    variances, vectors = np.linalg.eigh(covariance / np.outer(deviation, deviation))
    variances, vectors = variances[::-1][:components], vectors[:, ::-1][:, :components]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(components)])
    directions = vectors * signs / np.sqrt(variances + 1) / deviation[:, None]
    return {"mean": mean.astype(np.float32), "directions": directions.astype(np.float32)}
