"""The one transformer that every family is read into."""

import dataclasses
import functools

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.block import Block, LayerCache, Sight, make_norm
from lvae_jax.nn.backbones.layer_stack import run_layers
from lvae_jax.nn.backbones.network import Cache, Hidden, Network
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.layers import Adaptation, Embedding, Projection
from lvae_jax.nn.packing import Packing, packed, padded
from lvae_jax.nn.positions import Rotation, distance_buckets
from lvae_jax.nn.steering import UNSTEERED, Steering


class Transformer(Network):
    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        self.architecture, self.precision = architecture, adaptation.precision
        self.execution = Execution()
        adaptation = dataclasses.replace(adaptation, stored_as=architecture.stored_as)
        width, vocabulary = architecture.width, architecture.vocabulary
        table = functools.partial(Embedding.pretrained, adaptation=adaptation)
        is_head = architecture.causal and not architecture.own_head
        self.tokens = table(vocabulary, width, multiplied=is_head)
        self.norm = make_norm(architecture, adaptation)
        self.blocks = nnx.List(
            [Block(architecture, adaptation, rngs) for _ in range(architecture.layers)]
        )
        if architecture.learned_positions:
            self.positions = table(architecture.positions, width)
        if architecture.relative_buckets:
            self.relative_bias = table(architecture.relative_buckets, architecture.heads)
        if architecture.token_types:
            self.token_types = table(architecture.token_types, width)
        if architecture.pooler:
            self.pooler = Projection(width, width, "pooler", adaptation, rngs)
        if architecture.own_head:
            self.head = table(vocabulary, width, multiplied=True)

    def __call__(
        self,
        ids: Int[Array, "batch seq"],
        mask: Bool[Array, "batch seq"],
        steering: Steering = UNSTEERED,
        first_position: int = 0,
        *,
        both_ways: bool = False,
        packing: Packing | None = None,
        segments: Int[Array, "batch seq"] | None = None,
    ) -> list[Hidden]:
        steering, length = self._adapted(steering), ids.shape[1]
        numbers = jnp.maximum(mask.cumsum(axis=1) - 1, 0)
        among_tokens = jnp.broadcast_to(mask[:, None, :], (*mask.shape, length))
        if self.architecture.causal and not both_ways:
            among_tokens &= _sees(jnp.arange(length), length, steering)
        visible = jnp.concatenate([steering.slots_seen(numbers), among_tokens], axis=-1)
        positions = first_position + numbers
        sight = self._sight(visible, positions, jnp.arange(length), steering)
        sight = sight._replace(kernel=self.execution.kernel, packing=packing)
        x, given = self._embed(ids, positions, segments), self._given(steering)
        offsets = tuple(packed(jnp.broadcast_to(o, x.shape), packing) for o in steering.offsets)
        x, steering = packed(x, packing), steering._replace(offsets=offsets)
        states = [x, *run_layers(list(self.blocks), x, sight, given, steering, self.execution)]
        states = [padded(state, packing) for state in states]
        return [*states[:-1], self._finish(states[-1], steering)]

    def empty_cache(self, batch: int, length: int, steering: Steering) -> Cache:
        heads, head_width = self.architecture.memory_heads, self.architecture.head_width
        zeros = jnp.zeros((batch, heads, length, head_width))
        room = KeyValues(zeros, zeros)
        return tuple(
            LayerCache(room if own is None else own.followed_by(room), cross)
            for own, cross in self._given(self._adapted(steering))
        )

    def step(
        self,
        ids: Int[Array, " batch"],
        index: Int[Array, ""],
        cache: Cache,
        steering: Steering = UNSTEERED,
        first_position: int = 0,
    ) -> tuple[Float[Array, "batch embed"], Cache]:
        steering, number = self._adapted(steering), jnp.reshape(index, 1)
        length = cache[0].own.keys.shape[2] - steering.slots
        seen = [steering.slots_seen(number), _sees(number, length, steering)]
        positions = first_position + number[None]
        sight = self._sight(jnp.concatenate(seen, axis=-1)[None], positions, number, steering)
        x, slot, updated = self._embed(ids[:, None], positions), steering.slots + index, []
        for layer, (block, past) in enumerate(zip(self.blocks, cache, strict=True)):
            remap = functools.partial(steering.mapped, layer)
            recode = functools.partial(steering.recoded, layer)
            x, kept = block(steering.entering(layer, x), sight, past, remap, slot, recode)
            updated.append(kept)
        return self._finish(x, steering)[:, 0], tuple(updated)

    def _adapted(self, steering: Steering) -> Steering:
        """In this network's units, with slots in place of states that it cannot attend to."""
        steering = self._in_own_units(steering)
        if steering.context is None or self.architecture.cross_attention:
            return steering
        slots = tuple(block.slots_of(steering.context) for block in self.blocks)
        return steering._replace(context=None).joined(Steering(memory=slots))

    def _given(self, steering: Steering) -> list[LayerCache]:
        context, mask = steering.context, steering.context_mask
        packing = None if mask is None else Packing.of(mask, steering.context_room)
        return [
            LayerCache(
                steering.memory[layer] if steering.memory else None,
                None if context is None else block.cross.key_values(context, packing),
            )
            for layer, block in enumerate(self.blocks)
        ]

    def _sight(
        self,
        visible: Bool[Array, "#batch seq slots"],
        positions: Int[Array, "#batch seq"],
        queries: Int[Array, " seq"],
        steering: Steering,
    ) -> Sight:
        architecture, slots, bias, rotation = self.architecture, steering.slots, None, None
        across = None if steering.context_mask is None else steering.context_mask[:, None]
        if across is not None and steering.context is None:  # its states became the last slots
            around = slots - across.shape[-1], visible.shape[-1] - slots
            visible &= jnp.pad(across, ((0, 0), (0, 0), around), constant_values=True)
        if architecture.relative_buckets:
            buckets = distance_buckets(
                visible.shape[-1] - slots,
                architecture.relative_buckets,
                architecture.relative_reach,
                causal=architecture.causal,
            )
            bias = self.relative_bias(jnp.asarray(buckets)[queries]).transpose(2, 0, 1)
            bias = jnp.pad(bias, ((0, 0), (0, 0), (slots, 0)))
        if frequencies := architecture.rotary_frequencies:
            rotation = Rotation.at(positions, frequencies, architecture.rotary_gain)
        return Sight(
            visible, bias, rotation, context_visible=across, context_bias=steering.context_bias
        )

    def _embed(
        self,
        ids: Int[Array, "batch seq"],
        positions: Int[Array, "#batch seq"],
        segments: Int[Array, "batch seq"] | None = None,
    ) -> Hidden:
        x = self.tokens(ids) * self.architecture.embedding_gain
        if self.architecture.learned_positions:
            x += self.positions(positions)
        if segments is not None and self.architecture.token_types > 1:
            x += self.token_types(jnp.minimum(segments, self.architecture.token_types - 1))
        elif self.architecture.token_types:
            x += self.token_types.table[...][0]
        return x if self.architecture.norm_first else self.norm(x)

    def _finish(self, x: Hidden, steering: Steering) -> Hidden:
        return self._read_out(self.norm(x) if self.architecture.norm_first else x, x, steering)


def _sees(queries: Int[Array, " seq"], keys: int, steering: Steering) -> Bool[Array, "seq keys"]:
    behind = queries[:, None] - jnp.arange(keys)
    return (behind >= 0) & (behind <= steering.lookback)
