"""What lies between an encoder's states and the decoder that attends to them."""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import PRNGKeyArray

from lvae_jax.base.settings import Part
from lvae_jax.data.tokens import TokenValues
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.quantizing import Gaps


class Passed(NamedTuple):
    context: TokenValues
    gaps: Gaps
    codes: Any = None


class Channel(nnx.Module):
    """This one lets all through. In any, the context depends on the states only by the latent."""

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> Passed:
        """In training."""
        none = jnp.zeros(len(states.mask))
        return Passed(states, Gaps(none, none))

    def latent(self, states: TokenValues) -> TokenValues:
        return states

    def context(self, latent: TokenValues) -> TokenValues:
        return latent


@dataclasses.dataclass(frozen=True, kw_only=True)
class Passage(Part):
    kind = "none"

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> Channel:
        return Channel()
