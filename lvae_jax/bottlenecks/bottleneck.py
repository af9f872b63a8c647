"""What every bottleneck provides."""

import abc
import dataclasses
from typing import NamedTuple

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.distributions.density import Density, Likelihood, Z
from lvae_jax.distributions.gaussian import DiagonalGaussian

Geometry = list[tuple[int, float]]
"""For each run of dimensions, its size and its curvature. Of a sphere's, only the sign counts."""


class Densities(NamedTuple):
    """q(z|x) and p(z). Where a part of z depends on earlier parts, these are given them."""

    posterior: Density
    prior: Likelihood

    @property
    def moments(self) -> DiagonalGaussian:
        """The posterior's, as plain arrays."""
        return DiagonalGaussian(self.posterior.mean, self.posterior.log_variance)

    @property
    def kl(self) -> Z:
        return self.posterior.kl(self.prior)

    def under(self, prior: DiagonalGaussian | None) -> "Densities":
        return self if prior is None else self._replace(prior=prior)


class LatentSpace(nnx.Module):
    size: int

    @property
    def groups(self) -> dict[str, slice]:
        """By name, if it has several."""
        return {}

    @property
    def width(self) -> int:
        """Of what the decoder is given."""
        return self.size

    @property
    def geometry(self) -> Geometry:
        return [(self.size, 0.0)]

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        """All that the posterior takes from a sentence."""
        raise NotImplementedError

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        """From the posterior or, without a key, its mean."""
        raise NotImplementedError

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        return self.draw(evidence, key)

    def unfolded(self, z: Z) -> Z:
        """What the decoder is given."""
        return z

    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        """As `unfolded`, with a gradient, for the z that training drew with this key."""
        return self.unfolded(z)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        raise NotImplementedError

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bottleneck(Part, abc.ABC):
    size: int = bounded(128, least=1, most=65_536)

    def latent_size(self, states: int) -> int:
        """As the decoder is given it."""
        return self.size

    @abc.abstractmethod
    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        """For `features` numbers, joined from this many of the encoder's `states`."""
