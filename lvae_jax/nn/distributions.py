"""Distributions over latents: diagonal Gaussians, their mixtures and products, and categoricals."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

LOG_VARIANCE_LIMIT = 20.0


class DiagonalGaussian(NamedTuple):
    """A Gaussian with independent dimensions, as a pytree of two arrays.

    Args:
        mean: Its last axis is the dimensions, and any others are a batch.
        log_variance: Of the same shape.

    Example:
        ```python
        posterior = DiagonalGaussian(jnp.ones((8, 32)), jnp.zeros((8, 32)))
        ```
    """

    mean: Float[Array, "*batch latent"]
    log_variance: Float[Array, "*batch latent"]

    @classmethod
    def standard(cls, size: int) -> "DiagonalGaussian":
        """Makes N(0, I).

        Args:
            size: The number of dimensions.

        Returns:
            A distribution without a batch axis, which broadcasts against any other.

        Example:
            ```python
            prior = DiagonalGaussian.standard(32)
            ```
        """
        return cls(jnp.zeros(size), jnp.zeros(size))

    @classmethod
    def from_concatenated(cls, both: Float[Array, "*batch both"]) -> "DiagonalGaussian":
        """Reads a network's outputs as the means, followed by the log-variances."""
        return cls(*jnp.split(both, 2, axis=-1)).clipped()

    def clipped(self) -> "DiagonalGaussian":
        limited = self.log_variance.clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        return self._replace(log_variance=limited)

    def sample(
        self, key: PRNGKeyArray, shape: tuple[int, ...] = ()
    ) -> Float[Array, "*batch latent"]:
        """Draws by reparameterisation, so gradients reach the mean and the variance.

        Args:
            key: Decides the noise.
            shape: Leading axes, for several draws of each row.

        Returns:
            An array of shape `shape + mean.shape`.

        Example:
            ```python
            z = posterior.sample(jax.random.key(0))
            ```
        """
        return jnp.asarray(self._normal().sample(seed=key, sample_shape=shape))

    def log_prob(self, z: Float[Array, "*batch latent"]) -> Float[Array, "*batch"]:
        """Computes the log-density, summed over the dimensions.

        Args:
            z: Points that broadcast against `mean`.

        Returns:
            One number a point, in nats.

        Example:
            ```python
            log_ratio = posterior.log_prob(z) - prior.log_prob(z)
            ```
        """
        return jnp.sum(self.log_probs(z), axis=-1)

    def log_probs(self, z: Float[Array, "*batch latent"]) -> Float[Array, "*batch latent"]:
        """The log-density of each dimension separately. Their sum is `log_prob`."""
        return jnp.asarray(self._normal().log_prob(z))

    def kl(self, other: "DiagonalGaussian") -> Float[Array, "*batch latent"]:
        """Computes KL(self || other) in closed form.

        Args:
            other: Usually the prior.

        Returns:
            Nats, for each row and dimension.

        Example:
            ```python
            kl = posterior.kl(DiagonalGaussian.standard(32)).sum(axis=1)
            ```
        """
        return jnp.asarray(self._normal().kl_divergence(other._normal()))

    def _normal(self) -> Any:
        import distrax  # slow to import, and plain encoding and decoding never get here

        return distrax.Normal(self.mean, jnp.exp(self.log_variance / 2))


Z = Float[Array, "*batch latent"]

_IMPOSSIBLE = -1e9


class HasLogProb(Protocol):
    def log_prob(self, z: Z) -> Float[Array, "*batch"]: ...


class HasMoments(HasLogProb, Protocol):
    @property
    def mean(self) -> Z: ...

    @property
    def log_variance(self) -> Z: ...


class Sampleable(HasMoments, Protocol):
    def sample(self, key: PRNGKeyArray) -> Z: ...


class Density(HasMoments, Protocol):
    def kl(self, other: Any) -> Z:
        """The KL of each dimension or, if it does not factorise, the total spread evenly."""


@dataclasses.dataclass(frozen=True)
class MonteCarloPosterior:
    """A posterior whose KL has no closed form, and is taken at a draw. It may be negative there."""

    posterior: HasMoments
    z: Z

    @property
    def mean(self) -> Z:
        return self.posterior.mean

    @property
    def log_variance(self) -> Z:
        return self.posterior.log_variance

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        return self.posterior.log_prob(z)

    def kl(self, other: HasLogProb) -> Z:
        return _spread_evenly(self.log_prob(self.z) - other.log_prob(self.z), self.mean)


@dataclasses.dataclass(frozen=True)
class ProductDensity:
    """Two independent distributions, over the columns before and after `border`."""

    first: HasLogProb
    second: HasLogProb
    border: int

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        first, second = jnp.split(z, np.array([self.border]), axis=-1)
        return self.first.log_prob(first) + self.second.log_prob(second)


@dataclasses.dataclass(frozen=True)
class ProductPosterior(ProductDensity):
    first: Density
    second: Density

    @property
    def mean(self) -> Z:
        return jnp.concatenate([self.first.mean, self.second.mean], axis=-1)

    @property
    def log_variance(self) -> Z:
        return jnp.concatenate([self.first.log_variance, self.second.log_variance], axis=-1)

    def kl(self, other: ProductDensity) -> Z:
        return jnp.concatenate([self.first.kl(other.first), self.second.kl(other.second)], axis=-1)


@dataclasses.dataclass(frozen=True)
class PointMass:
    """A discrete distribution, known only by its mass at one point."""

    mean: Z
    log_mass: Float[Array, "*batch"]

    @property
    def log_variance(self) -> Z:
        return jnp.full_like(self.mean, -LOG_VARIANCE_LIMIT)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        return jnp.where(jnp.isclose(z, self.mean, atol=1e-5).all(-1), self.log_mass, _IMPOSSIBLE)

    def kl(self, other: "PointMass") -> Z:
        """Assumes that this distribution has all its mass at the point."""
        return _spread_evenly(-other.log_mass, self.mean)


def _spread_evenly(nats: Float[Array, "*batch"], like: Z) -> Z:
    return jnp.broadcast_to(nats[..., None] / like.shape[-1], like.shape)


@dataclasses.dataclass(frozen=True)
class Mixture:
    """A mixture of Gaussians, or of a `family` that has a Gaussian's parameters."""

    logits: Float[Array, " components"]
    parameters: DiagonalGaussian
    """A row for each component."""
    family: Callable[[DiagonalGaussian], Sampleable]

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        each = self.family(self.parameters).log_prob(z[..., None, :])
        return jax.nn.logsumexp(jax.nn.log_softmax(self.logits) + each, axis=-1)

    def draw(self, count: int, key: PRNGKeyArray) -> Z:
        choice_key, noise_key = jax.random.split(key)
        chosen = jax.random.categorical(choice_key, self.logits, shape=(count,))
        own = DiagonalGaussian(*(x[chosen] for x in self.parameters))
        return self.family(own).sample(noise_key)


Indices = Int[Array, "*batch variables"]
ByVariable = list[Float[Array, "*batch values"]]


def split_by_variable(joined: Float[Array, "*batch values"], counts: Sequence[int]) -> ByVariable:
    return jnp.split(joined, np.cumsum(counts)[:-1], axis=-1)


def category_coordinates(indices: Indices, counts: Sequence[int]) -> Z:
    middle, spread = _spacing(counts)
    return (indices - middle) / spread


def category_indices(z: Z, counts: Sequence[int]) -> Indices:
    middle, spread = _spacing(counts)
    return jnp.round(z * spread + middle).clip(0, 2 * middle).astype(jnp.int32)


def _spacing(counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.array(counts, np.float32)
    return (sizes - 1) / 2, np.sqrt((sizes**2 - 1) / 12)


@dataclasses.dataclass(frozen=True)
class Categoricals:
    """Independent categorical distributions, each of which is one number of a latent.

    A variable's values are evenly spaced, with mean 0 and variance 1, and any number counts as the
    nearest of them.
    """

    log_probs: ByVariable

    @classmethod
    def of(cls, logits: Float[Array, "*batch values"], counts: Sequence[int]) -> "Categoricals":
        return cls([jax.nn.log_softmax(own) for own in split_by_variable(logits, counts)])

    @property
    def counts(self) -> list[int]:
        return [own.shape[-1] for own in self.log_probs]

    @property
    def mean(self) -> Z:
        """The mode. The true mean lies between values."""
        return self._best(self.log_probs)

    @property
    def log_variance(self) -> Z:
        variances = []
        for own, count in zip(self.log_probs, self.counts, strict=True):
            numbers, chances = category_coordinates(jnp.arange(count), [count]), jnp.exp(own)
            variances.append((chances * numbers**2).sum(-1) - (chances * numbers).sum(-1) ** 2)
        return jnp.log(jnp.maximum(jnp.stack(variances, axis=-1), 1e-6))

    def with_gumbel_noise(self, key: PRNGKeyArray) -> ByVariable:
        """The log-probabilities plus Gumbel noise, so that the largest of each is a draw."""
        keyed = zip(self.log_probs, jax.random.split(key, len(self.counts)), strict=True)
        return [own + jax.random.gumbel(own_key, own.shape) for own, own_key in keyed]

    def sample(self, key: PRNGKeyArray) -> Z:
        return self._best(self.with_gumbel_noise(key))

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        chosen = zip(self.log_probs, one_hots(z, self.counts), strict=True)
        return jnp.stack([(own * hot).sum(axis=-1) for own, hot in chosen]).sum(axis=0)

    def kl(self, other: "Categoricals") -> Z:
        both = zip(self.log_probs, other.log_probs, strict=True)
        return jnp.stack([(jnp.exp(q) * (q - p)).sum(axis=-1) for q, p in both], axis=-1)

    def _best(self, scores: ByVariable) -> Z:
        return category_coordinates(
            jnp.stack([own.argmax(axis=-1) for own in scores], -1), self.counts
        )


def one_hots(z: Z, counts: Sequence[int]) -> ByVariable:
    indices = category_indices(z, counts)
    return [jax.nn.one_hot(indices[..., place], count) for place, count in enumerate(counts)]
