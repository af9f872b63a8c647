"""The wrapped normal distribution on the Poincaré ball (Nagano et al. 2019; Mathieu et al. 2019).

A point is kept as its direction times its distance from the origin. Any vector is then a point,
the standard wrapped normal is N(0, I), and float32 does not round points onto the rim. Densities
are those of that vector.
"""

import dataclasses

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian

_FARTHEST_MEAN = 6.0  # past it, moving a point back from the mean cancels most of float32's digits
_FARTHEST = 30.0  # past it, a squared sinh would soon overflow


@dataclasses.dataclass(frozen=True)
class WrappedNormal:
    """A Gaussian at the origin, carried along the geodesic to `mean`."""

    mean: Z
    log_variance: Z
    curvature: float
    """The space's is minus this."""

    @classmethod
    def near(cls, asked: DiagonalGaussian, curvature: float) -> "WrappedNormal":
        """With a far mean drawn in smoothly."""
        reach = _length(asked.mean) * curvature**0.5 / _FARTHEST_MEAN
        return cls(asked.mean * jnp.tanh(reach) / reach, asked.log_variance, curvature)

    def sample(self, key: PRNGKeyArray) -> Z:
        return self._carried(self._at_origin.sample(key), self.mean)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        step = self._carried(z, -self.mean)
        return self._at_origin.log_prob(step) - self._log_volume(step) + self._log_volume(z)

    @property
    def _at_origin(self) -> DiagonalGaussian:
        return DiagonalGaussian(jnp.zeros_like(self.mean), self.log_variance)

    def _carried(self, z: Z, to: Z) -> Z:
        """Möbius addition, as a boost of the hyperboloid."""
        root = self.curvature**0.5
        (time, place), (to_time, to_place) = _lifted(root * z), _lifted(root * to)
        along = (place * to_place).sum(axis=-1, keepdims=True)
        moved = place + to_place * (along / (1 + to_time) + time)
        return moved * jnp.arcsinh(_length(moved)) / _length(moved) / root

    def _log_volume(self, z: Z) -> Float[Array, "*batch"]:
        """How much more room there is around z than in flat space."""
        radius = jnp.minimum(_length(self.curvature**0.5 * z)[..., 0], _FARTHEST)
        return (z.shape[-1] - 1) * jnp.log(jnp.sinh(radius) / radius)


def _lifted(z: Z) -> tuple[Float[Array, "*batch 1"], Z]:
    radius = jnp.minimum(length := _length(z), _FARTHEST)
    return jnp.cosh(radius), z * jnp.sinh(radius) / length


def _length(z: Z) -> Float[Array, "*batch 1"]:
    """Never 0, where its gradient would not be finite."""
    return jnp.sqrt(jnp.square(z).sum(axis=-1, keepdims=True) + 1e-8)
