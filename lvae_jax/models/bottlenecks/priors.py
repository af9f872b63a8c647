"""Priors that are learned with the model, in place of N(0, I)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.flow import Coupling, Flow
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.distributions.mixture import Mixture

_FIRST_SPREAD = 0.5


class LearnedPrior(nnx.Module):
    def under(self, space: Any) -> Any:
        """An object with `log_prob(z)` and `draw(count, key)`, for the space that holds it."""
        return self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Prior(Part):
    kind = "standard"

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior | None:
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mixed(Prior):
    kind = "mixture"

    components: int = bounded(10, least=1, most=4096)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        return _Mixed(self.components, size, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vamp(Prior):
    """The mean posterior of learned features (Tomczak and Welling 2018)."""

    kind = "vamp"

    components: int = bounded(64, least=1, most=4096)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        return _Vamp(self.components, features, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flowed(Prior):
    """Real NVP (Dinh et al. 2017), which starts as N(0, I)."""

    kind = "flow"

    blocks: int = bounded(4, least=1, most=256)
    hidden: int = bounded(128, least=1, most=65_536)

    def build(self, size: int, features: int, rngs: nnx.Rngs) -> LearnedPrior:
        coupling = Coupling(blocks=self.blocks, hidden=self.hidden)
        return _Flowed(Flow(coupling, size, rngs, fitted=False), size)


class _Mixed(LearnedPrior):
    def __init__(self, components: int, size: int, rngs: nnx.Rngs) -> None:
        self.logits = nnx.Param(jnp.zeros(components))
        self.means = nnx.Param(_FIRST_SPREAD * jax.random.normal(rngs.params(), (components, size)))
        self.log_variances = nnx.Param(jnp.zeros((components, size)))

    def under(self, space: Any) -> Mixture:
        parameters = DiagonalGaussian(self.means[...], self.log_variances[...]).clipped()
        return Mixture(self.logits[...], parameters, space.posterior)


class _Vamp(LearnedPrior):
    def __init__(self, components: int, features: int, rngs: nnx.Rngs) -> None:
        draws = jax.random.normal(rngs.params(), (components, features))
        self.features = nnx.Param(_FIRST_SPREAD * draws)

    def under(self, space: Any) -> Mixture:
        parameters = space.evidence(self.features[...])
        return Mixture(jnp.zeros(len(parameters.mean)), parameters, space.posterior)


class _Flowed(LearnedPrior):
    def __init__(self, flow: Flow, size: int) -> None:
        self.flow, self.size = flow, size

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        noise, log_det = self.flow.bijector().forward_and_log_det(z)
        return DiagonalGaussian.standard(self.size).log_prob(noise) + log_det

    def draw(self, count: int, key: PRNGKeyArray) -> Z:
        return self.flow.bijector().inverse(jax.random.normal(key, (count, self.size)))
