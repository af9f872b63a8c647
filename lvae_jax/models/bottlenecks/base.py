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
"""For each run of dimensions, its size and its curvature. For a sphere only the sign counts."""

_MOMENT_BATCHES = 50  # batches, about, in the moments of the latents


def running_moments(
    old: Float[Array, "2 latent"], means: Z, average: Callable[[Array], Array]
) -> Float[Array, "2 latent"]:
    """The running means of z and of its square, after one more batch."""
    moments = jnp.stack([average(means**power) for power in (1, 2)])
    return old + (moments - old) / _MOMENT_BATCHES


class Densities(NamedTuple):
    """The posterior q(z|x) and the prior p(z) of a batch, from which the KL is taken.

    Where a part of z depends on earlier parts, both are conditioned on those.

    Args:
        posterior: Has `mean`, `log_variance`, `log_prob(z)` and `kl(prior)`.
        prior: Has `log_prob(z)`.

    Example:
        ```python
        kl = Densities(evidence, DiagonalGaussian.standard(32)).kl
        ```
    """

    posterior: Density
    prior: HasLogProb

    @property
    def moments(self) -> DiagonalGaussian:
        """The posterior's mean and log-variance, whatever its family."""
        return DiagonalGaussian(self.posterior.mean, self.posterior.log_variance)

    @property
    def kl(self) -> Z:
        """KL(posterior || prior) in nats, for each row and dimension."""
        return self.posterior.kl(self.prior)

    def with_prior(self, prior: DiagonalGaussian | None) -> "Densities":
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
    gain: float = 1.0
    """The factor by which the features are larger than the encoder's own embedding."""


Embed = Callable[[Int[Array, "batch seq"]], Float[Array, "batch seq embed"]]
"""Looks tokens up in the decoder's embeddings."""


class LatentSpace(nnx.Module):
    """The module of a `Bottleneck`: it maps the encoder's features to a posterior.

    A subclass sets `size` and defines `evidence`, `draw`, `densities` and `draw_from_prior`. Its
    other members are internal.

    Example:
        ```python
        class FixedNoise(LatentSpace):
            def __init__(self, size, features, rngs):
                self.size, self.mean = size, nnx.Linear(features, size, rngs=rngs)

            def evidence(self, features):
                mean = self.mean(features)
                return DiagonalGaussian(mean, jnp.full_like(mean, -4.0))

            def draw(self, evidence, key):
                return evidence.mean if key is None else evidence.sample(key)

            def densities(self, evidence, z):
                return Densities(evidence, DiagonalGaussian.standard(self.size))

            def draw_from_prior(self, count, key):
                return DiagonalGaussian.standard(self.size).sample(key, (count,))
        ```
    """

    size: int
    reads_encoder: ClassVar[bool] = True
    """False if `read` never asks for the encoder's features."""

    @property
    def has_gaussian_posterior(self) -> bool:
        """Whether the `evidence` is itself the posterior."""
        return False

    @property
    def groups(self) -> dict[str, slice]:
        """The columns of each named group, if the latent has several."""
        return {}

    @property
    def width(self) -> int:
        """The width of the array that `decoder_input` returns."""
        return self.size

    @property
    def geometry(self) -> Geometry:
        return [(self.size, 0.0)]

    def read(
        self, features: Callable[[], Array], batch: Batch, embed: Embed
    ) -> Float[Array, "batch features"]:
        """Returns the input of `evidence`: the encoder's features, which a subclass may extend."""
        return features()

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        """Computes the posterior's parameters.

        Args:
            features: The encoder's output, with one row per sentence.

        Returns:
            A mean and a log-variance. A posterior that is not Gaussian may interpret them
            differently.

        Example:
            ```python
            evidence = space.evidence(features)
            ```
        """
        raise NotImplementedError

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        """Draws a latent from each row's posterior.

        Args:
            evidence: The result of `evidence`.
            key: The random key. If it is None, return the mean, which is what `model.encode` uses.

        Returns:
            One latent per row, differentiable with respect to `evidence`.

        Example:
            ```python
            z = space.draw(evidence, jax.random.key(0))
            ```
        """
        raise NotImplementedError

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        return self.draw(evidence, key)

    def decoder_input(self, z: Z) -> Z:
        """The latent in the form that the decoder reads, such as one-hot categories."""
        return z

    def training_decoder_input(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        """The differentiable form of `decoder_input`. `key` is the one that `z` was drawn with."""
        return self.decoder_input(z)

    def remaining(
        self, z: Z, prefix: Prefix, embed: Embed
    ) -> tuple[Float[Array, "batch seq width"] | None, Steering]:
        """Returns the latent with the earlier tokens removed at each position, and any steering.

        Only a latent that encodes the tokens has this. The `remainder` injection then reads it.
        """
        return None, NO_STEERING

    def running_stats(self, means: Z, average: Callable[[Array], Array]) -> Weights:
        """Returns updated running statistics, given the posterior means of a whole batch."""
        return {}

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        """Gives the posterior and the prior, for the KL.

        Args:
            evidence: From `evidence`.
            z: The latents that were drawn, for a KL that has no closed form.

        Returns:
            Both distributions.

        Example:
            ```python
            kl = space.densities(evidence, z).kl
            ```
        """
        raise NotImplementedError

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        """Draws latents from the prior, as `model.sample` does.

        Args:
            count: The number of latents to draw.
            key: The random key.

        Returns:
            An array of shape `(count, size)`.

        Example:
            ```python
            z = space.draw_from_prior(8, jax.random.key(0))
            ```
        """
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bottleneck(Part, abc.ABC):
    """The settings of a latent space. A subclass sets `kind` and defines `build`.

    Args:
        size: The number of dimensions of the latent.

    Example:
        ```python
        @dataclasses.dataclass(frozen=True, kw_only=True)
        class Noisy(Bottleneck):
            kind = "noisy"

            def build(self, features, states, rngs):
                return FixedNoise(self.size, features, rngs)
        ```
    """

    reads_target: ClassVar[bool] = False
    """Whether encoding needs the decoder's tokens of the sentence too."""

    size: int = bounded(128, least=1, most=65_536)

    def latent_size(self, states: int) -> int:
        """The latent's number of dimensions, if the encoder outputs `states` hidden layers."""
        return self.size

    @abc.abstractmethod
    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        """Builds the module that contains the weights.

        Args:
            features: The number of features that the encoder outputs per sentence.
            states: The number of encoder layers whose hidden states make up those features.
            rngs: The random streams for the initial weights.

        Returns:
            A `LatentSpace`.

        Example:
            ```python
            space = bottleneck.build(384, 1, nnx.Rngs(0))
            ```
        """

    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> LatentSpace:
        """As `build`, for a bottleneck that needs more of the model. It is internal."""
        return self.build(context.features, context.states, rngs)

    def decoder_width(self, context: BottleneckContext) -> int:
        """The width of the injections' input."""
        return self.latent_size(context.states)


class ConcatenatedSpace(LatentSpace):
    """Two latent spaces side by side."""

    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        """The two, in order. The first one's evidence must be as wide as its latent."""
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

    def split_latent(self, z: Z) -> list[Z]:
        return jnp.split(z, np.array([self.spaces[0].size]), axis=-1)

    def split_evidence(self, evidence: DiagonalGaussian) -> list[DiagonalGaussian]:
        return list(map(DiagonalGaussian, *map(self.split_latent, evidence)))

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian(
            *map(concat_groups, *(space.evidence(features) for space in self.spaces))
        )

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        keys = (None, None) if key is None else jax.random.split(key)
        both = zip(self.spaces, self.split_evidence(evidence), keys, strict=True)
        return concat_groups(*(space.draw(own, key) for space, own, key in both))

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, self.split_evidence(evidence), jax.random.split(key), strict=True)
        return concat_groups(*(space.draw_in_training(own, key) for space, own, key in both))

    def decoder_input(self, z: Z) -> Z:
        return concat_groups(
            *(
                x.decoder_input(own)
                for x, own in zip(self.spaces, self.split_latent(z), strict=True)
            )
        )

    def training_decoder_input(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        keys = jax.random.split(key)
        both = zip(
            self.spaces, self.split_evidence(evidence), self.split_latent(z), keys, strict=True
        )
        return concat_groups(
            *(space.training_decoder_input(own, part, key) for space, own, part, key in both)
        )

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        both = zip(self.spaces, self.split_evidence(evidence), self.split_latent(z), strict=True)
        return self._product(*(space.densities(own, part) for space, own, part in both))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, jax.random.split(key), strict=True)
        return concat_groups(*(space.draw_from_prior(count, key) for space, key in both))

    def _product(self, first: Densities, second: Densities) -> Densities:
        border = self.spaces[0].size
        return Densities(
            ProductPosterior(first.posterior, second.posterior, border),
            ProductDensity(first.prior, second.prior, border),
        )


class ContentFactorSpace(ConcatenatedSpace):
    """A space for the content, followed by one (`kinds`) for a few known factors."""

    def __init__(self, content: LatentSpace, kinds: LatentSpace) -> None:
        self.content, self.kinds, self.size = content, kinds, content.size + kinds.size

    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        return self.content, self.kinds


def concat_groups(*groups: Z) -> Z:
    return jnp.concatenate(groups, axis=-1)
