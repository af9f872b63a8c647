"""A backbone that keeps one state a token."""

import dataclasses

import jax.numpy as jnp
from flax import nnx

from lvae_jax.data.tokens import Tokens, TokenValues
from lvae_jax.nn.backbones.network import Network
from lvae_jax.nn.backbones.tuning import Tuned
from lvae_jax.nn.packing import Packing


@dataclasses.dataclass(frozen=True, kw_only=True)
class PerToken(Tuned):
    kind = "per_token"


class TokenEncoder(nnx.Module):
    def __init__(self, backbone: Network) -> None:
        self.backbone = backbone

    def __call__(self, tokens: Tokens) -> TokenValues:
        mask = jnp.asarray(tokens.mask)
        packing = Packing.of(mask, tokens.room)
        states = self.backbone(jnp.asarray(tokens.ids), mask, packing=packing)[-1]
        return TokenValues(states, mask, tokens.room)
