"""The von Mises-Fisher distribution of a fixed concentration.

Points lie at radius sqrt(size), so that their numbers are of about size 1. Densities are those of
the direction.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.layers import unit_rms

_ANGLES = 1 << 14


class _Angles(NamedTuple):
    """Of the angle to the mean direction. Its sums stay finite where Bessel functions fail."""

    edges: np.ndarray
    below: np.ndarray
    mean_cosine: float
    log_normalizer: float


@functools.cache
def _angles(size: int, concentration: float) -> _Angles:
    edges = np.linspace(0, math.pi, _ANGLES + 1)
    middles = (edges[1:] + edges[:-1]) / 2
    logs = concentration * np.cos(middles) + (size - 2) * np.log(np.sin(middles))
    shares = np.exp(logs - (total := np.logaddexp.reduce(logs)))
    equator = math.log(2) + (size - 1) / 2 * math.log(math.pi) - math.lgamma((size - 1) / 2)
    log_normalizer = float(total) + math.log(math.pi / _ANGLES) + equator
    return _Angles(
        edges, np.r_[0, shares.cumsum()], float(shares @ np.cos(middles)), log_normalizer
    )


@dataclasses.dataclass(frozen=True)
class VonMisesFisher:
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
        """From the uniform distribution."""
        own, uniform = self._angles, other._angles
        nats = self.concentration * own.mean_cosine - own.log_normalizer + uniform.log_normalizer
        return jnp.full_like(self.mean, nats / self.mean.shape[-1])

    @property
    def _angles(self) -> _Angles:
        return _angles(self.mean.shape[-1], self.concentration)
