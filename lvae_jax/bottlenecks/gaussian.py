"""A diagonal Gaussian posterior under a standard normal prior."""

import dataclasses
import functools
from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace, Z
from lvae_jax.distributions.gaussian import LOG_VARIANCE_LIMIT, DiagonalGaussian
from lvae_jax.nn.layers import Dense


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gaussian(Bottleneck):
    kind = "gaussian"

    variance: Literal["predicted", "shared"] = "predicted"
    """Computed from each sentence, or one learned value a dimension."""
    initial_log_variance: float = bounded(0.0, least=-LOG_VARIANCE_LIMIT, most=LOG_VARIANCE_LIMIT)
    start: Literal["random", "leading"] = "random"
    """`leading` starts the mean as the first features: if whitened, the principal components."""

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        return _Gaussian(self, features, rngs)


class UnderStandardPrior(LatentSpace):
    """The evidence is the posterior."""

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        return evidence.mean if key is None else evidence.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(evidence, DiagonalGaussian.standard(self.size))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return DiagonalGaussian.standard(self.size).sample(key, (count,))


class _Gaussian(UnderStandardPrior):
    def __init__(self, config: Gaussian, features: int, rngs: nnx.Rngs) -> None:
        self.config, self.size = config, config.size
        # Always float32: the maps are small, and rounding here would blur every latent.
        dense = functools.partial(
            Dense, features, config.size, precision="float32", rngs=rngs, bias=False
        )
        self.mean = dense(scale=1.0 if config.start == "random" else 0.01)
        if config.start == "leading":
            self.mean.kernel[...] += jnp.eye(features, config.size)
        if config.variance == "predicted":
            self.log_variance = dense(scale=0.1)
        else:
            self.shared_log_variance = nnx.Param(jnp.zeros(config.size))

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        mean = self.mean(features)
        if self.config.variance == "predicted":
            change = self.log_variance(features)
        else:
            change = jnp.broadcast_to(self.shared_log_variance[...], mean.shape)
        log_variance = self.config.initial_log_variance + change
        return DiagonalGaussian(mean, log_variance.clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT))
