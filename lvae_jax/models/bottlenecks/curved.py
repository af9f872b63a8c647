"""Latents on the Poincaré ball and on the sphere."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.base import Bottleneck, Densities, Geometry, LatentSpace
from lvae_jax.models.bottlenecks.gaussian import Gaussian, GaussianSpace
from lvae_jax.nn.distributions import DiagonalGaussian, Z
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.manifolds import VonMisesFisher, WrappedNormal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ball(Gaussian):
    """A wrapped normal posterior on the Poincaré ball, where there is room for hierarchies."""

    kind = "poincare"

    size: int = bounded(32, least=2, most=256)
    curvature: float = bounded(0.25, least=1e-6, most=1)
    """The ball's curvature is minus this."""

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        return _BallSpace(self, features, rngs)


class _BallSpace(GaussianSpace):
    config: Ball

    @property
    def geometry(self) -> Geometry:
        return [(self.size, -self.config.curvature)]

    def posterior(self, evidence: DiagonalGaussian) -> WrappedNormal:
        return WrappedNormal.with_bounded_mean(evidence, self.config.curvature)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sphere(Bottleneck):
    """A von Mises-Fisher posterior under a uniform prior (Xu and Durrett 2018)."""

    kind = "vmf"

    size: int = bounded(128, least=2, most=65_536)
    concentration: float = bounded(1000.0, above=0, most=1e5)

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        return _SphereSpace(self, features, rngs)


class _SphereSpace(LatentSpace):
    def __init__(self, config: Sphere, features: int, rngs: nnx.Rngs) -> None:
        self.size, self.concentration = config.size, config.concentration
        self.mean = Dense(features, config.size, precision="float32", rngs=rngs, scale=0.1)
        self.mean.kernel[...] += jnp.eye(features, config.size)

    @property
    def geometry(self) -> Geometry:
        return [(self.size, 1.0)]

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        direction = unit_rms(self.mean(features), 1e-12)
        return DiagonalGaussian(direction, jnp.zeros_like(direction))

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        posterior = VonMisesFisher(evidence.mean, self.concentration)
        return posterior.mean if key is None else posterior.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        posterior = VonMisesFisher(evidence.mean, self.concentration)
        return Densities(posterior, VonMisesFisher.uniform(self.size))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return unit_rms(jax.random.normal(key, (count, self.size)), 1e-12)
