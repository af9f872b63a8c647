"""A diagonal Gaussian posterior under a standard normal prior or a learned one."""

import dataclasses
import functools
from typing import Any, Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace
from lvae_jax.models.bottlenecks.priors import Prior
from lvae_jax.nn.distributions.density import Drawable, Estimated, Z
from lvae_jax.nn.distributions.gaussian import LOG_VARIANCE_LIMIT, DiagonalGaussian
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
    return (
        bottleneck.kind in ("gaussian", "ordered") and getattr(bottleneck, "prior", None) == Prior()
    )


class UnderStandardPrior(LatentSpace):
    """The evidence is the posterior."""

    @property
    def has_gaussian_posterior(self) -> bool:
        return True

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        return evidence.mean if key is None else evidence.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(evidence, DiagonalGaussian.standard(self.size))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return DiagonalGaussian.standard(self.size).sample(key, (count,))


class GaussianSpace(LatentSpace):
    def __init__(self, config: Gaussian, features: int, rngs: nnx.Rngs, ready: int = 0) -> None:
        """The last `ready` features are the end of the mean as they are."""
        self.config, self.size, self.inputs = config, config.size, features - ready
        # Always float32: the maps are small, and rounding here would blur every latent.
        dense = functools.partial(Dense, precision="float32", rngs=rngs, bias=False)
        if mapped := config.size - ready:
            self.mean = dense(self.inputs, mapped, scale=1.0 if config.start == "random" else 0.01)
            if config.start == "leading":
                self.mean.kernel[...] += jnp.eye(self.inputs, mapped)
        if config.variance == "predicted":
            self.log_variance = dense(features, config.size, scale=0.1)
        else:
            self.shared_log_variance = nnx.Param(jnp.zeros(config.size))
        self.prior = config.prior.build(config.size, features, rngs)

    @property
    def has_gaussian_posterior(self) -> bool:
        return type(self).posterior is GaussianSpace.posterior

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        read, mean = jnp.split(features, [self.inputs], axis=-1)
        if mean.shape[-1] < self.size:
            mean = jnp.concatenate([self.mean(read), mean], axis=-1)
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
