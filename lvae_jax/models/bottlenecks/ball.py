"""A wrapped normal posterior on the Poincaré ball, where there is room for hierarchies."""

import dataclasses

from flax import nnx

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.bottleneck import Geometry, LatentSpace
from lvae_jax.models.bottlenecks.gaussian import Gaussian, GaussianSpace
from lvae_jax.nn.distributions.ball import WrappedNormal
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ball(Gaussian):
    kind = "poincare"

    size: int = bounded(32, least=2, most=256)
    curvature: float = bounded(0.25, least=1e-6, most=1)
    """The space's is minus this."""

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        return _Ball(self, features, rngs)


class _Ball(GaussianSpace):
    config: Ball

    @property
    def geometry(self) -> Geometry:
        return [(self.size, -self.config.curvature)]

    def posterior(self, evidence: DiagonalGaussian) -> WrappedNormal:
        return WrappedNormal.near(evidence, self.config.curvature)
