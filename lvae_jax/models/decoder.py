"""A left-to-right backbone as the decoder."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Cache, Hidden, Network
from lvae_jax.nn.backbones.tuning import BackboneSettings
from lvae_jax.nn.packing import Packing, pack, unpack
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Boosts, Prefix, Steering

Steer = Callable[[Prefix], Steering]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoder(BackboneSettings):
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
        """The last states under teacher forcing: position t has seen only the targets before t."""
        return self._forward(targets, steer, dropout_key)[0]

    def _forward(
        self, targets: Tokens, steer: Steer, dropout_key: PRNGKeyArray | None
    ) -> tuple[Hidden, Steering]:
        inputs = jnp.pad(targets.ids[:, :-1], ((0, 0), (1, 0)), constant_values=self.start)
        ids, at = inputs, jnp.arange(inputs.shape[1])
        if self.word_dropout and dropout_key is not None:
            # Not every vocabulary has an unknown token, and the start token tells as little.
            hidden = jax.random.bernoulli(dropout_key, self.word_dropout, inputs.shape)
            inputs = jnp.where(hidden, self.start, inputs)
        steering = steer(Prefix(self.backbone.content(inputs).cumsum(axis=1), ids, at))
        mask = jnp.asarray(targets.mask)
        packing = Packing.of(mask, targets.packed_length)
        states = self.backbone(inputs, mask, steering, self.first_position, packing=packing)
        return states[-1], steering

    def nll(
        self, targets: Tokens, steer: Steer, dropout_key: PRNGKeyArray | None = None
    ) -> Float[Array, " batch"]:
        """-log p of each row in nats. Rows are padded on the right."""
        return self.teacher_forced(targets, steer, dropout_key)[1]

    def teacher_forced(
        self, targets: Tokens, steer: Steer, dropout_key: PRNGKeyArray | None = None
    ) -> tuple[Hidden, Float[Array, " batch"]]:
        """`hidden` and `nll` from one pass."""
        hidden, steering = self._forward(targets, steer, dropout_key)
        boosts = steering.boosts(hidden) if steering.boosts else None
        return hidden, self._nll_given(hidden, targets, dropout_key, boosts)

    def logits(self, targets: Tokens, steer: Steer) -> Float[Array, "batch seq vocab"]:
        """The logits under teacher forcing, with any boosts."""
        hidden, steering = self._forward(targets, steer, None)
        logits = self.backbone.logits(hidden)
        if not steering.boosts:
            return logits
        ids, logs = steering.boosts(hidden)
        return jax.vmap(lambda x, own: _boosted(x, Boosts(ids, own[:, None])), 1, 1)(logits, logs)

    def _nll_given(
        self,
        hidden: Hidden,
        targets: Tokens,
        dropout_key: PRNGKeyArray | None = None,
        boosts: Boosts | None = None,
    ) -> Float[Array, " batch"]:
        packing = Packing.of(jnp.asarray(targets.mask), targets.packed_length)
        ids = pack(jnp.asarray(targets.ids), packing)
        key = None if dropout_key is None else jax.random.fold_in(dropout_key, 1)
        per_token = self.backbone.nll(pack(hidden, packing), ids, self.negatives, key)
        per_token = unpack(per_token, packing)
        if boosts is not None:
            per_token = self._boosted_nll(per_token, hidden, jnp.asarray(targets.ids), boosts)
        return jnp.where(targets.mask, per_token, 0).sum(axis=1)

    def _boosted_nll(
        self, nll: Float[Array, "batch seq"], hidden: Hidden, ids: Array, boosts: Boosts
    ) -> Float[Array, "batch seq"]:
        """The loss with boosts, from the plain loss and the logits of the boosted tokens alone."""
        logits = self.backbone.logits_of(hidden, jnp.concatenate([ids, boosts.ids], axis=1))
        log_partition = nll + jnp.diagonal(logits, axis1=1, axis2=2)
        log_chances = logits[..., ids.shape[1] :] - log_partition[..., None]
        own = jnp.where(ids[..., None] == boosts.ids[:, None], boosts.logs, -1e4)
        return nll - _log1p_sum_exp(own) + _log1p_sum_exp(log_chances + boosts.logs)

    def initial_state(self, batch: int, length: int, steer: Steer) -> DecodingState:
        total = jnp.zeros((batch, 1, self.backbone.architecture.width))
        prefix = Prefix(total, jnp.full((batch, length), self.start), jnp.zeros(1, int))
        return DecodingState(
            self.backbone.empty_cache(batch, length, steer(prefix)), total, prefix.ids
        )

    def step(
        self, ids: Int[Array, " batch"], index: Int[Array, ""], state: DecodingState, steer: Steer
    ) -> tuple[Float[Array, "batch vocab"], DecodingState]:
        total = state.total + self.backbone.content(ids[:, None])
        prefix = Prefix(total, state.ids.at[:, index].set(ids), jnp.reshape(index, 1))
        steering = steer(prefix)
        hidden, cache = self.backbone.step(ids, index, state.cache, steering, self.first_position)
        logits = self.backbone.logits(hidden)
        if steering.boosts:
            logits = _boosted(logits, steering.boosts(hidden[:, None]))
        return logits, DecodingState(cache, total, prefix.ids)


def _boosted(logits: Float[Array, "batch vocab"], boosts: Boosts) -> Float[Array, "batch vocab"]:
    rows, odds = jnp.arange(len(logits))[:, None], jnp.exp(boosts.logs[:, 0].clip(-30, 75))
    summed = jnp.zeros_like(logits).at[rows, boosts.ids].add(odds)[rows, boosts.ids]
    return logits.at[rows, boosts.ids].set(logits[rows, boosts.ids] + jnp.log1p(summed))


def _log1p_sum_exp(logs: Float[Array, "*rows terms"]) -> Float[Array, "*rows"]:
    return jax.nn.softplus(jax.nn.logsumexp(logs, axis=-1))
