"""A pretrained left-to-right language model as the decoder."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.transformer import Cache, Transformer
from lvae_jax.backbones.tuning import Tuned
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering
from lvae_jax.nn.vocabulary_loss import token_nll

Steer = Callable[[Float[Array, "batch seq embed"]], Steering]
"""From the running sum of the embeddings of the tokens said so far."""

_CENTRE_STRIDE = 64


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoder(Tuned):
    kind = "causal"

    first_position: int = bounded(0, least=0)
    """The start token's position. Optimus counts its memory slot as position 0."""

    def build(
        self, architecture: Architecture, start: int, precision: Precision, rngs: nnx.Rngs
    ) -> "CausalDecoder":
        backbone = Transformer(self.shortened(architecture), self.adaptation(precision), rngs)
        return CausalDecoder(backbone, start, self.first_position)


class DecodingState(NamedTuple):
    cache: Cache
    said: Float[Array, "batch 1 embed"]


class CausalDecoder(nnx.Module):
    def __init__(self, backbone: Transformer, start: int, first_position: int) -> None:
        self.backbone, self.start, self.first_position = backbone, start, first_position

    def hidden(self, targets: Tokens, steer: Steer) -> Float[Array, "batch seq embed"]:
        """Under teacher forcing: position t has seen the start token and the targets before t."""
        inputs = jnp.pad(targets.ids[:, :-1], ((0, 0), (1, 0)), constant_values=self.start)
        steering = steer(self._content(inputs).cumsum(axis=1))
        return self.backbone(inputs, jnp.asarray(targets.mask), steering, self.first_position)[-1]

    def nll(self, targets: Tokens, steer: Steer) -> Float[Array, " batch"]:
        """-log p of each row in nats. Rows are padded on the right."""
        hidden, ids = self.hidden(targets, steer), jnp.asarray(targets.ids)
        per_token = token_nll(hidden, self.backbone.head_table, ids, self.backbone.precision)
        return jnp.where(targets.mask, per_token, 0).sum(axis=1)

    def initial_state(self, batch: int, length: int, steer: Steer) -> DecodingState:
        said = jnp.zeros((batch, 1, self.backbone.architecture.width))
        return DecodingState(self.backbone.empty_cache(batch, length, steer(said)), said)

    def step(
        self, ids: Int[Array, " batch"], index: Int[Array, ""], state: DecodingState, steer: Steer
    ) -> tuple[Float[Array, "batch vocab"], DecodingState]:
        said = state.said + self._content(ids[:, None])
        hidden, cache = self.backbone.step(
            ids, index, state.cache, steer(said), self.first_position
        )
        return self.backbone.logits(hidden), DecodingState(cache, said)

    def _content(self, ids: Int[Array, "batch seq"]) -> Float[Array, "batch seq embed"]:
        """Embeddings less what all tokens share, which a sample of the table shows well enough."""
        sample = jnp.arange(0, self.backbone.architecture.vocabulary, _CENTRE_STRIDE)
        return self.backbone.tokens(ids) - self.backbone.tokens(sample).mean(axis=0)
