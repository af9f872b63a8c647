"""Sums of a few random sign vectors, and the recovery of their weights by compressed sensing.

Each vector is the elementwise product of a row of `left` and a row of `right`. So a dictionary of
50,000 vectors needs two tables of 225 rows, and the same functions serve tokens and their pairs.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.nn.precision import contract

Factors = Float[Array, "rows code"]
Grid = Float[Array, "left right"]


class Slab(NamedTuple):
    """A Gaussian over the weights that are not zero."""

    mean: float
    variance: float


_ANY = Slab(0.7, 0.6)  # for repeats, and for sums and means of codes
_LEAST_NOISE = 1e-6
_LEAST_LOG = -30.0  # below it lie denormal numbers, which are slow
_MOST_ROUNDS, _SETTLED = 40, 0.98


class _Round(NamedTuple):
    number: Array
    weights: Grid
    residual: Float[Array, " code"]
    noise: Float[Array, ""]
    settled: Array


def recover(
    code: Float[Array, " code"], left: Factors, right: Factors, odds: Grid, usual: Slab
) -> tuple[Grid, Float[Array, ""]]:
    """The posterior means of w, where code = sum_jk w[j, k] left[j] * right[k] + noise.

    This is approximate message passing (Donoho et al. 2009) under a spike-and-slab prior. `odds`
    are the prior's log odds that each weight is not zero, and half of such weights are `usual`.
    The second result is the variance of what is left unexplained, along any one vector.
    """
    size = len(code)

    def noise_in(residual: Array) -> Array:
        return jnp.maximum(jnp.square(residual).mean() / size, _LEAST_NOISE)

    def advance(old: _Round) -> _Round:
        seen = old.weights + contract("jd,kd->jk", left * old.residual, right, "float32") / size
        weights, slopes = _denoised(seen, old.noise, odds, usual)
        explained = _total(contract("jk,kd->jd", weights, right, "float32") * left)
        # Onsager's term keeps the error of `seen` Gaussian, which the denoiser assumes.
        onsager = jnp.minimum(_total(slopes).sum() / size, 0.9) * old.residual
        noise = noise_in(residual := code - explained + onsager)
        is_stuck = (noise > _SETTLED * old.noise) & (old.number >= 2)
        return _Round(old.number + 1, weights, residual, noise, is_stuck)

    first = _Round(jnp.int32(0), jnp.zeros(odds.shape), code, noise_in(code), jnp.bool_(False))
    last = jax.lax.while_loop(lambda x: (x.number < _MOST_ROUNDS) & ~x.settled, advance, first)
    return last.weights, last.noise


def _total(x: Float[Array, "rows columns"]) -> Float[Array, " columns"]:
    """As a product, which a CPU runs far faster than a sum over rows."""
    return contract("r,rc->c", jnp.ones(len(x)), x, "float32")


def _denoised(seen: Grid, noise: Array, odds: Grid, usual: Slab) -> tuple[Grid, Grid]:
    """The posterior mean of a weight that was seen through Gaussian noise, and its slope."""
    slabs = usual, _ANY
    totals = [noise + slab.variance for slab in slabs]
    logs = [
        odds - ((seen - slab.mean) ** 2 / total + jnp.log(4 * total / noise)) / 2
        for slab, total in zip(slabs, totals, strict=True)
    ]
    spike = -(seen**2) / noise / 2
    peak = jnp.maximum(spike, jnp.maximum(*logs))
    mass = jnp.exp(jnp.maximum(spike - peak, _LEAST_LOG))
    mean = square = jnp.zeros_like(seen)
    for slab, total, log in zip(slabs, totals, logs, strict=True):
        own = jnp.exp(jnp.maximum(log - peak, _LEAST_LOG))
        centre = (seen * slab.variance + slab.mean * noise) / total
        mass, mean = mass + own, mean + own * centre
        square += own * (centre**2 + noise * slab.variance / total)
    return mean / mass, jnp.maximum(square / mass - (mean / mass) ** 2, 0) / noise
