"""Regression trees, many at once: one for each column of a matrix of targets.

A node's dimension is chosen among coarse cuts of all dimensions, which a matrix product scores.
Its cut is then chosen among the fine cuts of that dimension alone.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.metrics.arrays import binned_sums, dense_ranks, ratio

DEPTH = 3
COARSE_BINS, FINE_BINS = 16, 1024
_TIE = 1e-4  # dimensions this close in gain take turns at random, as copies of one should


class Binned(NamedTuple):
    fine: Int[Array, "latent rows"]
    """Of all rows, the training rows first."""
    coarse: Int[Array, "train latent"]
    counts: Float[Array, "latent coarse"]
    """How many training rows lie in each coarse bin or below it."""

    @classmethod
    def of(cls, codes: Float[Array, "rows latent"], train: slice) -> "Binned":
        ranks = dense_ranks(codes)
        fine = (ranks * (FINE_BINS / (ranks.max(axis=0) + 1))).astype(jnp.int32)
        fine = jnp.minimum(fine, FINE_BINS - 1)
        coarse = fine[train] // (FINE_BINS // COARSE_BINS)
        ones = jnp.ones((len(coarse), 1), jnp.float32)
        return cls(fine.T, coarse, binned_sums(coarse, COARSE_BINS, ones, jnp.less_equal)[..., 0])


class Trees(NamedTuple):
    leaves: Int[Array, "trees rows"]
    dimensions: Int[Array, "trees splits"]
    """Level by level from the root."""


def grow(binned: Binned, targets: Float[Array, "trees train"], keys: PRNGKeyArray) -> Trees:
    trees, train = targets.shape
    terms = jnp.stack([targets, jnp.ones_like(targets)])
    nodes, chosen = jnp.zeros((trees, binned.fine.shape[1]), jnp.int32), []
    width = len(binned.fine)
    jitter = jax.vmap(lambda key: jax.random.uniform(key, (2**DEPTH - 1, width)))(keys)

    root = _sums_below(binned, targets)
    sums = jnp.stack([root, jnp.broadcast_to(binned.counts, root.shape)])[:, :, None]
    for level in range(DEPTH):
        if level:  # a right child has what the left one leaves of their parent
            in_left = nodes[:, None, :train] == jnp.arange(0, 2**level, 2)[:, None]
            left = _sums_below(binned, terms[:, :, None] * in_left)
            sums = jnp.stack([left, sums - left], axis=3).reshape(2, trees, -1, *left.shape[3:])
        turns = 1 + _TIE * jitter[:, 2**level - 1 : 2 ** (level + 1) - 1]
        dimensions = (gain(sums, sums[..., -1:]).max(axis=-1) * turns).argmax(axis=-1)
        nodes = _split(binned, terms, nodes, dimensions)
        chosen.append(dimensions)
    return Trees(nodes, jnp.concatenate(chosen, axis=1))


def gain(left: Float[Array, "2 ..."], whole: Float[Array, "2 ..."]) -> Array:
    """How far a cut lowers the squared error. Each argument is a sum of targets and a count."""
    excess = left[0] - left[1] * ratio(whole[0], whole[1])
    return ratio(excess**2 * whole[1], left[1] * (whole[1] - left[1]))


def _sums_below(binned: Binned, values: Float[Array, "*sets train"]) -> Array:
    flat = values.reshape(-1, values.shape[-1]).T
    sums = binned_sums(binned.coarse, COARSE_BINS, flat, jnp.less_equal)
    return jnp.moveaxis(sums, 2, 0).reshape(*values.shape[:-1], *sums.shape[:2])


def _split(
    binned: Binned,
    terms: Float[Array, "2 trees train"],
    nodes: Int[Array, "trees rows"],
    dimensions: Int[Array, "trees nodes"],
) -> Int[Array, "trees rows"]:
    """The child that each row goes to."""
    (trees, count), train = dimensions.shape, terms.shape[2]
    here = nodes[:, None] == jnp.arange(count)[:, None]
    bins = jnp.where(here, binned.fine[dimensions], 0).sum(axis=1)
    cells = (jnp.arange(trees)[:, None] * count + nodes) * FINE_BINS + bins
    sums = jax.ops.segment_sum(
        terms.reshape(2, -1).T, cells[:, :train].ravel(), trees * count * FINE_BINS
    )
    sums = sums.T.reshape(2, trees, count, FINE_BINS)
    below = sums.cumsum(axis=-1)
    gains = jnp.where(sums[1] > 0, gain(below, below[..., -1:]), 0)
    last_left = gains.argmax(axis=-1)
    # Halfway to the next training row, so that unseen rows between them go to the nearer side.
    first_right = ((sums[1] > 0) & (jnp.arange(FINE_BINS) > last_left[..., None])).argmax(axis=-1)
    cuts = jnp.where(gains.max(axis=-1) > 0, (last_left + first_right) // 2, FINE_BINS)
    return 2 * nodes + (here & (bins[:, None] > cuts[..., None])).any(axis=1)
