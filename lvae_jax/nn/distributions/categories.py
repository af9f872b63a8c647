"""Independent categorical distributions, each of which is one number of a latent.

Its values are evenly spaced, with mean 0 and variance 1, and any number counts as the nearest.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.nn.distributions.density import Z

Indices = Int[Array, "*batch variables"]
ByVariable = list[Float[Array, "*batch values"]]


def by_variable(joined: Float[Array, "*batch values"], counts: Sequence[int]) -> ByVariable:
    return jnp.split(joined, np.cumsum(counts)[:-1], axis=-1)


def numbers_of(indices: Indices, counts: Sequence[int]) -> Z:
    middle, spread = _spacing(counts)
    return (indices - middle) / spread


def indices_of(z: Z, counts: Sequence[int]) -> Indices:
    middle, spread = _spacing(counts)
    return jnp.round(z * spread + middle).clip(0, 2 * middle).astype(jnp.int32)


def _spacing(counts: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.array(counts, np.float32)
    return (sizes - 1) / 2, np.sqrt((sizes**2 - 1) / 12)


@dataclasses.dataclass(frozen=True)
class Categories:
    log_chances: ByVariable

    @classmethod
    def of(cls, logits: Float[Array, "*batch values"], counts: Sequence[int]) -> "Categories":
        return cls([jax.nn.log_softmax(own) for own in by_variable(logits, counts)])

    @property
    def counts(self) -> list[int]:
        return [own.shape[-1] for own in self.log_chances]

    @property
    def mean(self) -> Z:
        """The mode. The true mean lies between values."""
        return self._best(self.log_chances)

    @property
    def log_variance(self) -> Z:
        variances = []
        for own, count in zip(self.log_chances, self.counts, strict=True):
            numbers, chances = numbers_of(jnp.arange(count), [count]), jnp.exp(own)
            variances.append((chances * numbers**2).sum(-1) - (chances * numbers).sum(-1) ** 2)
        return jnp.log(jnp.maximum(jnp.stack(variances, axis=-1), 1e-6))

    def perturbed(self, key: PRNGKeyArray) -> ByVariable:
        """With Gumbel noise, so that the largest of each is a draw."""
        keyed = zip(self.log_chances, jax.random.split(key, len(self.counts)), strict=True)
        return [own + jax.random.gumbel(own_key, own.shape) for own, own_key in keyed]

    def sample(self, key: PRNGKeyArray) -> Z:
        return self._best(self.perturbed(key))

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        chosen = zip(self.log_chances, one_hots(z, self.counts), strict=True)
        return jnp.stack([(own * hot).sum(axis=-1) for own, hot in chosen]).sum(axis=0)

    def kl(self, other: "Categories") -> Z:
        both = zip(self.log_chances, other.log_chances, strict=True)
        return jnp.stack([(jnp.exp(q) * (q - p)).sum(axis=-1) for q, p in both], axis=-1)

    def _best(self, scores: ByVariable) -> Z:
        return numbers_of(jnp.stack([own.argmax(axis=-1) for own in scores], -1), self.counts)


def one_hots(z: Z, counts: Sequence[int]) -> ByVariable:
    indices = indices_of(z, counts)
    return [jax.nn.one_hot(indices[..., place], count) for place, count in enumerate(counts)]
