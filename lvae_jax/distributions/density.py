"""What a posterior or a prior provides, and two that are made of others or of nothing."""

import dataclasses
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lvae_jax.distributions.gaussian import LOG_VARIANCE_LIMIT

Z = Float[Array, "*batch latent"]

_IMPOSSIBLE = -1e9


class Density(Protocol):
    @property
    def mean(self) -> Z: ...

    @property
    def log_variance(self) -> Z: ...

    def log_prob(self, z: Z) -> Float[Array, "*batch"]: ...

    def kl(self, other: Any) -> Z:
        """Of each dimension or, where those cannot be told apart, spread evenly over them."""


@dataclasses.dataclass(frozen=True)
class SideBySide:
    first: Density
    second: Density

    @property
    def mean(self) -> Z:
        return jnp.concatenate([self.first.mean, self.second.mean], axis=-1)

    @property
    def log_variance(self) -> Z:
        return jnp.concatenate([self.first.log_variance, self.second.log_variance], axis=-1)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        first, second = jnp.split(z, np.array([self.first.mean.shape[-1]]), axis=-1)
        return self.first.log_prob(first) + self.second.log_prob(second)

    def kl(self, other: "SideBySide") -> Z:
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
        return jnp.broadcast_to(-other.log_mass[..., None] / self.mean.shape[-1], self.mean.shape)
