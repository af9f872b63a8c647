"""What all codebooks share: nearness, the straight-through gradient and measures of use."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.precision import TransposedKernel, matmul

States = Float[Array, "batch seq embed"]


class CodeScorer(NamedTuple):
    """A linear layer with a score for each code. It is float32 whatever the network is."""

    keys: Float[Array, "codes embed"]
    bias: Float[Array, " codes"]

    @classmethod
    def of_nearness(cls, vectors: Float[Array, "codes embed"]) -> "CodeScorer":
        """x.e - |e|^2 / 2 is highest where |x - e|^2 is lowest."""
        return cls(vectors, -jnp.square(vectors).sum(axis=1) / 2)

    def __call__(self, x: Float[Array, "*rows embed"]) -> Float[Array, "*rows codes"]:
        return matmul(x, TransposedKernel(self.keys), "float32") + self.bias


def straight_through(value: Array, source: Array) -> Array:
    """Exactly `value`, and its gradient reaches `source` as well."""
    return value + (source - jax.lax.stop_gradient(source))


class QuantizationErrors(NamedTuple):
    """Squared differences of states and their codes: a mean over width, a sum over tokens.

    The two fields are equal, and differ in which side their gradient reaches.
    """

    of_states: Float[Array, " batch"]
    of_codes: Float[Array, " batch"]

    @classmethod
    def between(
        cls, states: States, codes: States, mask: Bool[Array, "batch seq"]
    ) -> "QuantizationErrors":
        def gap(moved: States, fixed: States) -> Array:
            differences = jnp.where(mask[..., None], moved - jax.lax.stop_gradient(fixed), 0)
            return jnp.square(differences).mean(axis=-1).sum(axis=1)

        return cls(gap(states, codes), gap(codes, states))


def code_counts(
    codes: Int[Array, "*rows"], real: Bool[Array, "*#rows"], size: int
) -> Float[Array, " codes"]:
    return jnp.zeros(size).at[jnp.where(real, codes, size)].add(1, mode="drop")


def codebook_usage(counts: Float[Array, "*books codes"]) -> dict[str, Array]:
    """The share of codes that are used, and exp(entropy) of their use; means over codebooks."""
    shares = counts / jnp.maximum(counts.sum(axis=-1, keepdims=True), 1)
    perplexity = jnp.exp(jax.scipy.special.entr(shares).sum(axis=-1))
    return {"code_usage": (counts > 0).mean(), "code_perplexity": perplexity.mean()}
