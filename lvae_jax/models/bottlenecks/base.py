"""What every bottleneck provides, and the concatenation of two latent spaces."""

import abc
import dataclasses
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.models.batch import Batch
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.distributions import (
    Density,
    DiagonalGaussian,
    HasLogProb,
    ProductDensity,
    ProductPosterior,
    Z,
)
from lvae_jax.nn.steering import NO_STEERING, Prefix, Steering
from lvae_jax.nn.weights import Weights
from lvae_jax.nn.word_alignment import WordStarts

Geometry = list[tuple[int, float]]
"""For each run of dimensions, its size and its curvature. Of a sphere's, only the sign counts."""


class Densities(NamedTuple):
    """q(z|x) and p(z). Where a part of z depends on earlier parts, these are given them."""

    posterior: Density
    prior: HasLogProb

    @property
    def moments(self) -> DiagonalGaussian:
        """The posterior's, as plain arrays."""
        return DiagonalGaussian(self.posterior.mean, self.posterior.log_variance)

    @property
    def kl(self) -> Z:
        return self.posterior.kl(self.prior)

    def under(self, prior: DiagonalGaussian | None) -> "Densities":
        return self if prior is None else self._replace(prior=prior)


class BottleneckContext(NamedTuple):
    """What a bottleneck may need to know of the model that it is built into."""

    features: int
    states: int
    """How many of the encoder's states the features are joined from."""
    decoder: Architecture
    end: int
    """The decoder's end token."""
    word_starts: WordStarts | None
    attribute_counts: tuple[int, ...]


Embed = Callable[[Int[Array, "batch seq"]], Float[Array, "batch seq embed"]]
"""Looks tokens up in the decoder's embeddings."""


class LatentSpace(nnx.Module):
    size: int
    reads_encoder: ClassVar[bool] = True
    """False if `read` never asks for the encoder's features."""

    @property
    def has_gaussian_posterior(self) -> bool:
        """Whether the `evidence` is itself the posterior."""
        return False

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

    def read(
        self, features: Callable[[], Array], batch: Batch, embed: Embed
    ) -> Float[Array, "batch features"]:
        """What `evidence` is given. A space may add a code of the tokens to the features."""
        return features()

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

    def remaining(
        self, z: Z, prefix: Prefix, embed: Embed
    ) -> tuple[Float[Array, "batch seq unfolded"] | None, Steering]:
        """For a code of the tokens: what is left of it at each position, and its own steering.

        The remainder injection is given the first in place of the whole latent.
        """
        return None, NO_STEERING

    def running_stats(self, means: Z, average: Callable[[Array], Array]) -> Weights:
        """New values of its `RunningStat`s, from the posterior means of a whole batch."""
        return {}

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        raise NotImplementedError

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bottleneck(Part, abc.ABC):
    reads_target: ClassVar[bool] = False
    """Whether encoding needs the decoder's tokens of the sentence too."""

    size: int = bounded(128, least=1, most=65_536)

    def latent_size(self, states: int) -> int:
        """As the decoder is given it."""
        return self.size

    @abc.abstractmethod
    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        """For `features` numbers, joined from this many of the encoder's `states`."""

    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> LatentSpace:
        """As `build`, for a bottleneck that needs more of the model. It is internal."""
        return self.build(context.features, context.states, rngs)

    def decoder_width(self, context: BottleneckContext) -> int:
        """How many numbers the injections are given."""
        return self.latent_size(context.states)


class ConcatenatedSpace(LatentSpace):
    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        """The first one's evidence must be as wide as its latent."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return sum(space.width for space in self.spaces)

    @property
    def geometry(self) -> Geometry:
        return [part for space in self.spaces for part in space.geometry]

    @property
    def has_gaussian_posterior(self) -> bool:
        return all(space.has_gaussian_posterior for space in self.spaces)

    def apart(self, z: Z) -> list[Z]:
        return jnp.split(z, np.array([self.spaces[0].size]), axis=-1)

    def each(self, evidence: DiagonalGaussian) -> list[DiagonalGaussian]:
        return list(map(DiagonalGaussian, *map(self.apart, evidence)))

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian(
            *map(concat_groups, *(space.evidence(features) for space in self.spaces))
        )

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        keys = (None, None) if key is None else jax.random.split(key)
        both = zip(self.spaces, self.each(evidence), keys, strict=True)
        return concat_groups(*(space.draw(own, key) for space, own, key in both))

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, self.each(evidence), jax.random.split(key), strict=True)
        return concat_groups(*(space.draw_in_training(own, key) for space, own, key in both))

    def unfolded(self, z: Z) -> Z:
        return concat_groups(
            *(x.unfolded(own) for x, own in zip(self.spaces, self.apart(z), strict=True))
        )

    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        keys = jax.random.split(key)
        both = zip(self.spaces, self.each(evidence), self.apart(z), keys, strict=True)
        return concat_groups(*(space.relaxed(own, part, key) for space, own, part, key in both))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        both = zip(self.spaces, self.each(evidence), self.apart(z), strict=True)
        return self._together(*(space.densities(own, part) for space, own, part in both))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, jax.random.split(key), strict=True)
        return concat_groups(*(space.draw_from_prior(count, key) for space, key in both))

    def _together(self, first: Densities, second: Densities) -> Densities:
        border = self.spaces[0].size
        return Densities(
            ProductPosterior(first.posterior, second.posterior, border),
            ProductDensity(first.prior, second.prior, border),
        )


class ContentFactorSpace(ConcatenatedSpace):
    """A space for a few known kinds of thing, after one for all the rest."""

    def __init__(self, content: LatentSpace, kinds: LatentSpace) -> None:
        self.content, self.kinds, self.size = content, kinds, content.size + kinds.size

    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        return self.content, self.kinds


def concat_groups(*groups: Z) -> Z:
    return jnp.concatenate(groups, axis=-1)
