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
    """Squared differences of states and their stand-ins: a mean over width, a sum over tokens.

    The two are equal, and differ in where their gradient goes.
    """

    moving_states: Float[Array, " batch"]
    moving_stand_ins: Float[Array, " batch"]

    @classmethod
    def between(
        cls, states: States, stand_ins: States, mask: Bool[Array, "batch seq"]
    ) -> "QuantizationErrors":
        def gap(moved: States, held: States) -> Array:
            differences = jnp.where(mask[..., None], moved - jax.lax.stop_gradient(held), 0)
            return jnp.square(differences).mean(axis=-1).sum(axis=1)

        return cls(gap(states, stand_ins), gap(stand_ins, states))


def code_counts(
    codes: Int[Array, "*rows"], real: Bool[Array, "*#rows"], size: int
) -> Float[Array, " codes"]:
    return jnp.zeros(size).at[jnp.where(real, codes, size)].add(1, mode="drop")


def codebook_usage(counts: Float[Array, "*books codes"]) -> dict[str, Array]:
    """The share of codes that are used, and exp(entropy) of their use; means over codebooks."""
    shares = counts / jnp.maximum(counts.sum(axis=-1, keepdims=True), 1)
    perplexity = jnp.exp(jax.scipy.special.entr(shares).sum(axis=-1))
    return {"code_usage": (counts > 0).mean(), "code_perplexity": perplexity.mean()}
