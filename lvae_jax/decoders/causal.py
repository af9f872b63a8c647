"""A left-to-right backbone as the decoder."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.network import Cache, Hidden, Network
from lvae_jax.backbones.tuning import Tuned
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.nn.packing import Packing, packed, padded
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Said, Steering

Steer = Callable[[Said], Steering]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoder(Tuned):
    kind = "causal"

    first_position: int = bounded(0, least=0)
    """The start token's position. Optimus counts its memory slot as position 0."""
    word_dropout: float = bounded(0.0, least=0, most=1)
    """In training, the share of input tokens that are hidden (Bowman et al. 2016)."""
    stop_at_end: bool = True
    """If not, go on to `max_length` and keep the words after an end token, as LangVAE does."""
    negatives: int = bounded(0, least=0)
    """In training, the softmax is over the batch's tokens and this many drawn ones; 0 for all."""

    def build(
        self, architecture: Architecture, start: int, precision: Precision, rngs: nnx.Rngs
    ) -> "CausalDecoder":
        return CausalDecoder(self, self.network(architecture, precision, rngs), start)


class DecodingState(NamedTuple):
    cache: Cache
    total: Float[Array, "batch 1 embed"]
    ids: Int[Array, "batch length"]


class CausalDecoder(nnx.Module):
    def __init__(self, config: Decoder, backbone: Network, start: int) -> None:
        self.backbone, self.start, self.stop_at_end = backbone, start, config.stop_at_end
        self.first_position, self.word_dropout = config.first_position, config.word_dropout
        self.negatives = config.negatives

    def hidden(
        self, targets: Tokens, steer: Steer, dropout_key: PRNGKeyArray | None = None
    ) -> Hidden:
        """Under teacher forcing: position t has seen the start token and the targets before t."""
        inputs = jnp.pad(targets.ids[:, :-1], ((0, 0), (1, 0)), constant_values=self.start)
        ids, at = inputs, jnp.arange(inputs.shape[1])
        if self.word_dropout and dropout_key is not None:
            # Not every vocabulary has an unknown token, and the start token tells as little.
            hidden = jax.random.bernoulli(dropout_key, self.word_dropout, inputs.shape)
            inputs = jnp.where(hidden, self.start, inputs)
        steering = steer(Said(self.backbone.content(inputs).cumsum(axis=1), ids, at))
        mask = jnp.asarray(targets.mask)
        packing = Packing.of(mask, targets.room)
        return self.backbone(inputs, mask, steering, self.first_position, packing=packing)[-1]

    def nll(
        self, targets: Tokens, steer: Steer, dropout_key: PRNGKeyArray | None = None
    ) -> Float[Array, " batch"]:
        """-log p of each row in nats. Rows are padded on the right."""
        return self.nll_given(self.hidden(targets, steer, dropout_key), targets, dropout_key)

    def nll_given(
        self, hidden: Hidden, targets: Tokens, dropout_key: PRNGKeyArray | None = None
    ) -> Float[Array, " batch"]:
        packing = Packing.of(jnp.asarray(targets.mask), targets.room)
        ids = packed(jnp.asarray(targets.ids), packing)
        key = None if dropout_key is None else jax.random.fold_in(dropout_key, 1)
        per_token = self.backbone.nll(packed(hidden, packing), ids, self.negatives, key)
        return jnp.where(targets.mask, padded(per_token, packing), 0).sum(axis=1)

    def initial_state(self, batch: int, length: int, steer: Steer) -> DecodingState:
        total = jnp.zeros((batch, 1, self.backbone.architecture.width))
        said = Said(total, jnp.full((batch, length), self.start), jnp.zeros(1, int))
        return DecodingState(self.backbone.empty_cache(batch, length, steer(said)), total, said.ids)

    def step(
        self, ids: Int[Array, " batch"], index: Int[Array, ""], state: DecodingState, steer: Steer
    ) -> tuple[Float[Array, "batch vocab"], DecodingState]:
        total = state.total + self.backbone.content(ids[:, None])
        said = Said(total, state.ids.at[:, index].set(ids), jnp.reshape(index, 1))
        hidden, cache = self.backbone.step(
            ids, index, state.cache, steer(said), self.first_position
        )
        return self.backbone.logits(hidden), DecodingState(cache, total, said.ids)
