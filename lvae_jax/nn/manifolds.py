"""Distributions on curved spaces: the Poincaré ball and the sphere."""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.nn.distributions import DiagonalGaussian, Z
from lvae_jax.nn.layers import unit_rms

_FARTHEST_MEAN = 6.0  # past it, moving a point back from the mean cancels most of float32's digits
_FARTHEST = 30.0  # past it, a squared sinh would soon overflow


@dataclasses.dataclass(frozen=True)
class WrappedNormal:
    """A Gaussian at the origin, carried to `mean` (Nagano et al. 2019; Mathieu et al. 2019).

    A point is kept as its direction times its distance from the origin. Any vector is then a point,
    the standard wrapped normal is N(0, I), and float32 does not round points onto the rim.
    Densities are those of that vector.
    """

    mean: Z
    log_variance: Z
    curvature: float
    """The ball's curvature is minus this."""

    @classmethod
    def with_bounded_mean(cls, gaussian: DiagonalGaussian, curvature: float) -> "WrappedNormal":
        """Pulls a mean that lies too far out smoothly towards the origin."""
        reach = _length(gaussian.mean) * curvature**0.5 / _FARTHEST_MEAN
        return cls(gaussian.mean * jnp.tanh(reach) / reach, gaussian.log_variance, curvature)

    def sample(self, key: PRNGKeyArray) -> Z:
        return self._mobius_add(self._at_origin.sample(key), self.mean)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        step = self._mobius_add(z, -self.mean)
        return self._at_origin.log_prob(step) - self._log_volume(step) + self._log_volume(z)

    @property
    def _at_origin(self) -> DiagonalGaussian:
        return DiagonalGaussian(jnp.zeros_like(self.mean), self.log_variance)

    def _mobius_add(self, z: Z, to: Z) -> Z:
        """Möbius addition, as a boost of the hyperboloid."""
        root = self.curvature**0.5
        (time, place), (to_time, to_place) = _to_hyperboloid(root * z), _to_hyperboloid(root * to)
        along = (place * to_place).sum(axis=-1, keepdims=True)
        moved = place + to_place * (along / (1 + to_time) + time)
        return moved * jnp.arcsinh(_length(moved)) / _length(moved) / root

    def _log_volume(self, z: Z) -> Float[Array, "*batch"]:
        """How much more room there is around z than in flat space."""
        radius = jnp.minimum(_length(self.curvature**0.5 * z)[..., 0], _FARTHEST)
        return (z.shape[-1] - 1) * jnp.log(jnp.sinh(radius) / radius)


def _to_hyperboloid(z: Z) -> tuple[Float[Array, "*batch 1"], Z]:
    radius = jnp.minimum(length := _length(z), _FARTHEST)
    return jnp.cosh(radius), z * jnp.sinh(radius) / length


def _length(z: Z) -> Float[Array, "*batch 1"]:
    """The norm, kept above 0, where its gradient would not be finite."""
    return jnp.sqrt(jnp.square(z).sum(axis=-1, keepdims=True) + 1e-8)


_ANGLES = 1 << 14


class _AngleTable(NamedTuple):
    """The distribution of the angle to the mean, on a grid, where Bessel functions overflow."""

    edges: np.ndarray
    below: np.ndarray
    mean_cosine: float
    log_normalizer: float


@functools.cache
def _angle_table(size: int, concentration: float) -> _AngleTable:
    edges = np.linspace(0, math.pi, _ANGLES + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    logs = concentration * np.cos(middles) + (size - 2) * np.log(np.sin(middles))
    shares = np.exp(logs - (total := np.logaddexp.reduce(logs)))
    equator = math.log(2) + (size - 1) / 2 * math.log(math.pi) - math.lgamma((size - 1) / 2)
    log_normalizer = float(total) + math.log(math.pi / _ANGLES) + equator
    return _AngleTable(
        edges, np.r_[0, shares.cumsum()], float(shares @ np.cos(middles)), log_normalizer
    )


@dataclasses.dataclass(frozen=True)
class VonMisesFisher:
    """The von Mises-Fisher distribution of a fixed concentration.

    Points lie at radius sqrt(size), so that their numbers are of about size 1. Densities are those
    of the direction.
    """

    mean: Z
    """The mode. The true mean lies inside the sphere, where no sentence does."""
    concentration: float

    @classmethod
    def uniform(cls, size: int) -> "VonMisesFisher":
        return cls(jnp.ones(size), 0.0)

    @property
    def log_variance(self) -> Z:
        return jnp.full_like(self.mean, math.log(1 - self._angles.mean_cosine**2))

    def sample(self, key: PRNGKeyArray) -> Z:
        """The angle does not depend on the mean, so gradients pass without a correction."""
        angle_key, side_key = jax.random.split(key)
        share = jax.random.uniform(angle_key, (*self.mean.shape[:-1], 1))
        angle = jnp.interp(share, self._angles.below, self._angles.edges)
        noise = jax.random.normal(side_key, self.mean.shape)
        side = unit_rms(noise - self.mean * (noise * self.mean).mean(-1, keepdims=True), 1e-12)
        return jnp.cos(angle) * self.mean + jnp.sin(angle) * side

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        return self.concentration * (z * self.mean).mean(axis=-1) - self._angles.log_normalizer

    def kl(self, other: "VonMisesFisher") -> Z:
        """The KL to `other`, which must be uniform, spread evenly over the dimensions."""
        own, uniform = self._angles, other._angles
        nats = self.concentration * own.mean_cosine - own.log_normalizer + uniform.log_normalizer
        return jnp.full_like(self.mean, nats / self.mean.shape[-1])

    @property
    def _angles(self) -> _AngleTable:
        return _angle_table(self.mean.shape[-1], self.concentration)
