"""A diagonal Gaussian posterior, under a standard normal prior or a learned one."""

import dataclasses
import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.models.bottlenecks.base import Bottleneck, Densities, LatentSpace
from lvae_jax.nn.distributions import (
    LOG_VARIANCE_LIMIT,
    DiagonalGaussian,
    Mixture,
    MonteCarloPosterior,
    Sampleable,
    Z,
)
from lvae_jax.nn.flow import Coupling, Flow
from lvae_jax.nn.layers import Dense

_FIRST_SPREAD = 0.5


class LearnedPrior(nnx.Module):
    """The weights of a prior that is learned with the model, in place of N(0, I)."""

    def distribution(self, space: Any) -> Any:
        """An object with `log_prob(z)` and `draw(count, key)`, for the space that holds it."""
        return self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prior(Part):
    kind = "standard"

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior | None:
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class MixturePrior(Prior):
    kind = "mixture"

    components: int = bounded(10, least=1, most=4096)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        return _MixturePriorModule(self.components, size, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class VampPrior(Prior):
    """The mean posterior of learned features (Tomczak and Welling 2018)."""

    kind = "vamp"

    components: int = bounded(64, least=1, most=4096)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        return _VampPriorModule(self.components, features, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowPrior(Prior):
    """Real NVP (Dinh et al. 2017), which starts as N(0, I)."""

    kind = "flow"

    blocks: int = bounded(4, least=1, most=256)
    hidden: int = bounded(128, least=1, most=65_536)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        coupling = Coupling(blocks=self.blocks, hidden=self.hidden)
        return _FlowPriorModule(Flow(coupling, size, rngs, fitted=False), size)


class _MixturePriorModule(LearnedPrior):
    def __init__(self, components: int, size: int, rngs: nnx.Rngs) -> None:
        self.logits = nnx.Param(jnp.zeros(components))
        self.means = nnx.Param(_FIRST_SPREAD * jax.random.normal(rngs.params(), (components, size)))
        self.log_variances = nnx.Param(jnp.zeros((components, size)))

    def distribution(self, space: Any) -> Mixture:
        parameters = DiagonalGaussian(self.means[...], self.log_variances[...]).clipped()
        return Mixture(self.logits[...], parameters, space.posterior)


class _VampPriorModule(LearnedPrior):
    def __init__(self, components: int, features: int, rngs: nnx.Rngs) -> None:
        draws = jax.random.normal(rngs.params(), (components, features))
        self.features = nnx.Param(_FIRST_SPREAD * draws)

    def distribution(self, space: Any) -> Mixture:
        parameters = space.evidence(self.features[...])
        return Mixture(jnp.zeros(len(parameters.mean)), parameters, space.posterior)


class _FlowPriorModule(LearnedPrior):
    def __init__(self, flow: Flow, size: int) -> None:
        self.flow, self.size = flow, size

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        noise, log_det = self.flow.bijector().forward_and_log_det(z)
        return DiagonalGaussian.standard(self.size).log_prob(noise) + log_det

    def draw(self, count: int, key: PRNGKeyArray) -> Z:
        return self.flow.bijector().inverse(jax.random.normal(key, (count, self.size)))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gaussian(Bottleneck):
    kind = "gaussian"

    variance: Literal["predicted", "shared", "both"] = "predicted"
    """The log-variance is computed from each sentence, is one learned value a dimension, or is
    the sum of the two. The computing layer has no bias, as in Optimus and LangVAE. Whitened
    features have mean zero, so with them `predicted` cannot move the average log-variance."""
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


class StandardGaussianSpace(LatentSpace):
    """A space whose evidence is itself the posterior, under the prior N(0, I)."""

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
        if config.variance != "shared":
            self.log_variance = dense(features, config.size, scale=0.1)
        if config.variance != "predicted":
            self.shared_log_variance = nnx.Param(jnp.zeros(config.size))
        self.prior = config.prior.build(config.size, features, rngs)

    @property
    def has_gaussian_posterior(self) -> bool:
        return type(self).posterior is GaussianSpace.posterior

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        read, mean = jnp.split(features, [self.inputs], axis=-1)
        if mean.shape[-1] < self.size:
            mean = jnp.concatenate([self.mean(read), mean], axis=-1)
        change = (
            jnp.zeros_like(mean)
            if self.config.variance == "shared"
            else self.log_variance(features)
        )
        if self.config.variance != "predicted":
            change += self.shared_log_variance[...]
        return DiagonalGaussian(mean, self.config.initial_log_variance + change).clipped()

    def posterior(self, evidence: DiagonalGaussian) -> Sampleable:
        return evidence

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        posterior = self.posterior(evidence)
        return posterior.mean if key is None else posterior.sample(key)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        posterior, prior = self.posterior(evidence), self._prior
        if isinstance(posterior, DiagonalGaussian) and isinstance(prior, DiagonalGaussian):
            return Densities(posterior, prior)
        return Densities(MonteCarloPosterior(posterior, z), prior)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        prior = self._prior
        return prior.sample(key, (count,)) if self.prior is None else prior.draw(count, key)

    @property
    def _prior(self) -> Any:
        return self.prior.distribution(self) if self.prior else DiagonalGaussian.standard(self.size)
