"""What lies between an encoder's states and the decoder that attends to them."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part
from lvae_jax.data.tokens import TokenValues
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.quantizing import Gaps


class BottleneckOutput(NamedTuple):
    context: TokenValues
    gaps: Gaps
    codes: Any = None


class TokenLatent(nnx.Module):
    """This one lets all through. In any, the context depends on the states only by the latent."""

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        """In training."""
        none = jnp.zeros(len(states.mask))
        return BottleneckOutput(states, Gaps(none, none))

    def latent(self, states: TokenValues) -> TokenValues:
        return states

    def context(self, latent: TokenValues) -> TokenValues:
        return latent

    def to_vector(self, latent: TokenValues, length: int) -> Any:
        """The latent as users get it: if it can be, one array for up to `length` tokens."""
        return latent

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        raise InputError("z: this model has no vector; pass what functional.encode gave")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TokenBottleneck(Part):
    kind = "none"

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> TokenLatent:
        return TokenLatent()
