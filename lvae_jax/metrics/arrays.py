"""Array operations that several metrics share."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

_ROWS_AT_ONCE = 1024  # so that their indicators stay in a processor's cache


def normalize_rows(vectors: Float[np.ndarray, "rows width"]) -> Float[np.ndarray, "rows width"]:
    """Each row scaled to a Euclidean length of 1. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def dense_ranks(values: Shaped[Array, "rows columns"]) -> Int[Array, "rows columns"]:
    """In each column, how many distinct values are smaller."""
    order = jnp.argsort(values.T, axis=1, stable=False)
    ordered = jnp.take_along_axis(values.T, order, axis=1)
    rises = jnp.pad(ordered[:, 1:] != ordered[:, :-1], ((0, 0), (1, 0)))
    ranks = jnp.cumsum(rises, axis=1, dtype=jnp.int32)
    return jnp.zeros_like(ranks).at[jnp.arange(len(ranks))[:, None], order].set(ranks).T


def safe_divide(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    """`top / bottom`, or `otherwise` where `bottom` is not positive."""
    return jnp.where(bottom > 0, top / jnp.where(bottom > 0, bottom, 1), otherwise)


def mean_where(values: Array, wanted: Bool[Array, "..."], otherwise: float = 0.0) -> Array:
    """The mean of the `wanted` values over the last axis, or `otherwise` if there are none."""
    return safe_divide(jnp.where(wanted, values, 0).sum(axis=-1), wanted.sum(axis=-1), otherwise)


def rescale_to_unit_range(
    codes: Float[Array, "rows latent"],
) -> tuple[Array, Float[Array, " latent"]]:
    """Each dimension moved and scaled into [-1, 1], where no square overflows; and its scale."""
    low, high = codes.min(axis=0) / 2, codes.max(axis=0) / 2
    return safe_divide(codes - (low + high), high - low), high - low


def standardize(codes: Float[Array, "rows latent"], by: slice = slice(None)) -> Array:
    """Gives each dimension mean 0 and variance 1 in the rows `by`. A constant one becomes 0."""
    codes, _ = rescale_to_unit_range(codes)
    varies = codes[by].max(axis=0) > codes[by].min(axis=0)
    return safe_divide(codes - codes[by].mean(axis=0), codes[by].std(axis=0) * varies)


def binned_sums(
    bins: Int[Array, "rows latent"],
    count: int,
    values: Float[Array, "rows columns"],
    holds: Callable[[Array, Array], Array] = jnp.equal,
) -> Float[Array, "latent count columns"]:
    """For each dimension and each b below `count`, the sum over rows where `holds(bin, b)`.

    As a matrix product, which every device does far faster than a scatter.
    """
    chunks = -(-len(bins) // _ROWS_AT_ONCE)

    def in_chunks(array: Array) -> Array:
        return jnp.pad(array, ((0, -len(bins) % chunks), (0, 0))).reshape(
            chunks, -1, array.shape[1]
        )

    def add(total: Array, chunk: tuple[Array, Array]) -> tuple[Array, None]:
        indicators = holds(chunk[0][:, :, None], jnp.arange(count)).astype(jnp.float32)
        return total + chunk[1].T @ indicators.reshape(len(indicators), -1), None

    empty = jnp.zeros((values.shape[1], bins.shape[1] * count), jnp.float32)
    total, _ = jax.lax.scan(add, empty, (in_chunks(bins), in_chunks(values)))
    return total.T.reshape(bins.shape[1], count, -1)
