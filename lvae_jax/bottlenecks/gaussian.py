"""A diagonal Gaussian posterior under a standard normal prior or a learned one."""

import dataclasses
import functools
from typing import Any, Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace, Z
from lvae_jax.bottlenecks.priors import Prior
from lvae_jax.distributions.density import Drawable, Estimated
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
    prior: Prior = dataclasses.field(default_factory=Prior)

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        return GaussianSpace(self, features, rngs)


def is_plain_gaussian(bottleneck: Bottleneck) -> bool:
    return type(bottleneck) is Gaussian and bottleneck.prior == Prior()


class UnderStandardPrior(LatentSpace):
    """The evidence is the posterior."""

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        return evidence.mean if key is None else evidence.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(evidence, DiagonalGaussian.standard(self.size))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return DiagonalGaussian.standard(self.size).sample(key, (count,))


class GaussianSpace(LatentSpace):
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
        self.prior = config.prior.build(config.size, features, rngs)

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        mean = self.mean(features)
        if self.config.variance == "predicted":
            change = self.log_variance(features)
        else:
            change = jnp.broadcast_to(self.shared_log_variance[...], mean.shape)
        return DiagonalGaussian(mean, self.config.initial_log_variance + change).clipped()

    def posterior(self, evidence: DiagonalGaussian) -> Drawable:
        return evidence

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        posterior = self.posterior(evidence)
        return posterior.mean if key is None else posterior.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        posterior, prior = self.posterior(evidence), self._prior
        if isinstance(posterior, DiagonalGaussian) and isinstance(prior, DiagonalGaussian):
            return Densities(posterior, prior)
        return Densities(Estimated(posterior, z), prior)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        prior = self._prior
        return prior.sample(key, (count,)) if self.prior is None else prior.draw(count, key)

    @property
    def _prior(self) -> Any:
        return self.prior.under(self) if self.prior else DiagonalGaussian.standard(self.size)
