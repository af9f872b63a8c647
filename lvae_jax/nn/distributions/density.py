"""What a posterior or a prior provides, and those that are made of others or of nothing."""

import dataclasses
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.nn.distributions.gaussian import LOG_VARIANCE_LIMIT

Z = Float[Array, "*batch latent"]

_IMPOSSIBLE = -1e9


class Likelihood(Protocol):
    def log_prob(self, z: Z) -> Float[Array, "*batch"]: ...


class Moments(Likelihood, Protocol):
    @property
    def mean(self) -> Z: ...

    @property
    def log_variance(self) -> Z: ...


class Drawable(Moments, Protocol):
    def sample(self, key: PRNGKeyArray) -> Z: ...


class Density(Moments, Protocol):
    def kl(self, other: Any) -> Z:
        """Of each dimension or, where those cannot be told apart, spread evenly over them."""


@dataclasses.dataclass(frozen=True)
class Estimated:
    """A posterior whose KL has no closed form, and is taken at a draw. It may be negative there."""

    posterior: Moments
    drawn: Z

    @property
    def mean(self) -> Z:
        return self.posterior.mean

    @property
    def log_variance(self) -> Z:
        return self.posterior.log_variance

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        return self.posterior.log_prob(z)

    def kl(self, other: Likelihood) -> Z:
        return _spread(self.log_prob(self.drawn) - other.log_prob(self.drawn), self.mean)


@dataclasses.dataclass(frozen=True)
class Product:
    first: Likelihood
    second: Likelihood
    border: int

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        first, second = jnp.split(z, np.array([self.border]), axis=-1)
        return self.first.log_prob(first) + self.second.log_prob(second)


@dataclasses.dataclass(frozen=True)
class SideBySide(Product):
    first: Density
    second: Density

    @property
    def mean(self) -> Z:
        return jnp.concatenate([self.first.mean, self.second.mean], axis=-1)

    @property
    def log_variance(self) -> Z:
        return jnp.concatenate([self.first.log_variance, self.second.log_variance], axis=-1)

    def kl(self, other: Product) -> Z:
        return jnp.concatenate([self.first.kl(other.first), self.second.kl(other.second)], axis=-1)


@dataclasses.dataclass(frozen=True)
class Atom:
    """A discrete distribution, known only by its mass at one point."""

    mean: Z
    log_mass: Float[Array, "*batch"]

    @property
    def log_variance(self) -> Z:
        return jnp.full_like(self.mean, -LOG_VARIANCE_LIMIT)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        return jnp.where(jnp.isclose(z, self.mean, atol=1e-5).all(-1), self.log_mass, _IMPOSSIBLE)

    def kl(self, other: "Atom") -> Z:
        """This one must have all its mass at the point."""
        return _spread(-other.log_mass, self.mean)


def _spread(nats: Float[Array, "*batch"], like: Z) -> Z:
    return jnp.broadcast_to(nats[..., None] / like.shape[-1], like.shape)
