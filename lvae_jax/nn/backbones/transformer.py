"""The one transformer that every family is read into, with its layers and its cache."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.attention import (
    Heads,
    KeyValues,
    Rotation,
    attend,
    distance_buckets,
    fused_attend,
    has_fused_kernel,
)
from lvae_jax.nn.backbones.architecture import Architecture, Role
from lvae_jax.nn.backbones.network import Cache, Hidden, Network
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.layers import ACTIVATIONS, Adaptation, Dense, Embedding, Norm, Projection
from lvae_jax.nn.packing import Packing, pack, unpack
from lvae_jax.nn.sharding import shard_along
from lvae_jax.nn.steering import (
    NO_STEERING,
    ProjectionName,
    Remap,
    Steering,
    Sublayer,
    Values,
    identity_remap,
)


class AttentionMask(NamedTuple):
    """Which slots and tokens each token attends to, with any bias. All layers share it."""

    visible: Bool[Array, "#batch #seq slots"] | None = None
    bias: Float[Array, "heads seq slots"] | None = None
    rotation: Rotation | None = None
    kernel: str | None = None
    """The platform whose fused attention to use, where it applies."""
    packing: Packing | None = None
    """If given, states are packed, and only attention has them in rows."""
    context_visible: Bool[Array, "batch 1 states"] | None = None
    context_bias: Float[Array, "#heads seq states"] | None = None


class LayerCache(NamedTuple):
    own: KeyValues | None
    """Memory slots, followed in generation by room for the tokens."""
    cross: KeyValues | None


class Attention(nnx.Module):
    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        self.architecture, self.adaptation = architecture, adaptation
        width, head = architecture.width, architecture.head_width
        self.query = self._projection(width, architecture.heads * head, "query", rngs)
        self.key = self._projection(width, architecture.memory_heads * head, "key", rngs)
        self.value = self._projection(width, architecture.memory_heads * head, "value", rngs)
        self.output = self._projection(architecture.heads * head, width, "output", rngs)

    def key_values(self, x: Hidden, packing: Packing | None = None) -> KeyValues:
        x = pack(x, packing)
        return KeyValues(*(self._by_head(unpack(f(x), packing)) for f in (self.key, self.value)))

    def attend_to(
        self,
        x: Hidden,
        context: KeyValues,
        attention_mask: AttentionMask,
        remap: Remap = identity_remap,
    ) -> Hidden:
        queries = self._by_head(remap("query", unpack(self.query(x), attention_mask.packing)))
        queries = queries if attention_mask.rotation is None else attention_mask.rotation(queries)
        precision, scaled = self.adaptation.precision, self.architecture.scaled_attention
        width, kernel = queries.shape[-1], attention_mask.kernel
        # cuDNN gives some biases no gradient, and says nothing.
        if (
            kernel
            and has_fused_kernel(kernel, width)
            and precision == "bfloat16"
            and attention_mask.bias is None
        ):
            found = fused_attend(
                queries, context, attention_mask.visible, kernel, width**-0.5 if scaled else 1.0
            )
        else:
            found = attend(
                queries,
                context,
                attention_mask.visible,
                precision,
                bias=attention_mask.bias,
                scaled=scaled,
            )
        joined = found.swapaxes(1, 2).reshape(len(found), found.shape[2], -1)
        return self.output(pack(joined, attention_mask.packing))

    def _by_head(self, x: Values) -> Heads:
        heads = x.reshape(*x.shape[:2], -1, self.architecture.head_width).swapaxes(1, 2)
        return shard_along(heads, "batch", "heads")

    def _projection(self, inputs: int, outputs: int, role: Role, rngs: nnx.Rngs) -> Projection:
        bias = role in self.architecture.biases
        return Projection(inputs, outputs, role, self.adaptation, rngs, bias=bias)


class Block(Attention):
    """One layer: self-attention, cross-attention if it has that, and an MLP."""

    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        super().__init__(architecture, adaptation, rngs)
        width, mlp_width = architecture.width, architecture.mlp_width
        self.up = self._projection(width, mlp_width, "up", rngs)
        self.down = self._projection(mlp_width, width, "down", rngs)
        self.attention_norm = make_norm(architecture, adaptation)
        self.mlp_norm = make_norm(architecture, adaptation)
        if architecture.gated:
            self.gate = self._projection(width, mlp_width, "up", rngs)
        if architecture.cross_attention:
            self.cross = Attention(architecture, adaptation, rngs)
            self.cross_norm = make_norm(architecture, adaptation)
        if size := adaptation.adapter_size:
            self.adapter_in = Dense(width, size, precision=adaptation.precision, rngs=rngs)
            self.adapter_out = Dense(
                size, width, precision=adaptation.precision, rngs=rngs, scale=0
            )

    def __call__(
        self,
        x: Hidden,
        attention_mask: AttentionMask,
        past: LayerCache,
        remap: Remap,
        write_at: Int[Array, ""] | None = None,
        recode: Callable[[Sublayer, Hidden], Hidden] = lambda _, x: x,
    ) -> tuple[Hidden, LayerCache]:
        """The tokens' keys and values follow `past`, or go into its slots from `write_at` on."""
        inputs = self._before(self.attention_norm, x)
        keys = self._by_head(remap("key", unpack(self.key(inputs), attention_mask.packing)))
        own = KeyValues(
            keys if attention_mask.rotation is None else attention_mask.rotation(keys),
            self._by_head(remap("value", unpack(self.value(inputs), attention_mask.packing))),
        )
        if past.own is not None:
            own = past.own.concat(own) if write_at is None else past.own.write_at(own, write_at)
        x = self._after(
            self.attention_norm,
            x + recode("attention", self.attend_to(inputs, own, attention_mask, remap)),
        )
        if past.cross is not None:
            cross_mask = AttentionMask(
                attention_mask.context_visible,
                attention_mask.context_bias,
                packing=attention_mask.packing,
            )
            read = self.cross.attend_to(self._before(self.cross_norm, x), past.cross, cross_mask)
            x = self._after(self.cross_norm, x + read)
        added = self._mlp(inputs := self._before(self.mlp_norm, x))
        if self.adaptation.adapter_size:  # beside the MLP, as in He et al. (2022)
            added += self.adapter_out(jax.nn.relu(self.adapter_in(inputs)))
        x = self._after(self.mlp_norm, x + recode("mlp", added))
        return x, LayerCache(own, past.cross)

    def memory_slots(self, states: Hidden) -> KeyValues:
        """Keys and values of `states`, as if they were tokens without a position."""
        return self.key_values(self._before(self.attention_norm, states))

    def _before(self, norm: Norm, x: Hidden) -> Hidden:
        return norm(x) if self.architecture.norm_first else x

    def _after(self, norm: Norm, x: Hidden) -> Hidden:
        return x if self.architecture.norm_first else norm(x)

    def _mlp(self, x: Hidden) -> Hidden:
        activation = ACTIVATIONS[self.architecture.activation]
        up = shard_along(self.up(x), "batch", None, "mlp")
        if self.architecture.gated:
            return self.down(activation(shard_along(self.gate(x), "batch", None, "mlp")) * up)
        return self.down(activation(up))


def make_norm(architecture: Architecture, adaptation: Adaptation) -> Norm:
    width, epsilon = architecture.width, architecture.norm_epsilon
    return Norm(width, epsilon, adaptation, centred=not architecture.rms_norm)


def run_layers(
    blocks: Sequence[Block],
    x: Hidden,
    attention_mask: AttentionMask,
    caches: Sequence[LayerCache],
    steering: Steering,
    execution: Execution,
) -> list[Hidden]:
    """Gives the state after each layer, running them in a loop or as one scanned layer."""
    if not blocks:
        return []
    if steering.recode:  # what it notes could not leave a scanned or recomputed layer
        execution = Execution()
    graph, weights = nnx.graphdef(blocks[0]), [nnx.state(block) for block in blocks]
    maps = [functools.partial(steering.apply_maps, layer) for layer in range(len(blocks))]

    def run_layer(remap: Remap, x: Hidden, *own: Any, number: int = 0) -> Hidden:
        recode = functools.partial(steering.apply_recode, number)

        def layer(x: Hidden, weights: Any, past: LayerCache) -> Hidden:
            block = nnx.merge(graph, weights)
            return shard_along(
                block(shard_along(x, "batch"), attention_mask, past, remap, recode=recode)[0],
                "batch",
            )

        wrapped = (
            jax.checkpoint(layer, prevent_cse=not execution.scan) if execution.remat else layer
        )
        return wrapped(x, *own)

    if not execution.scan:
        states = [x]
        for layer, own in enumerate(zip(weights, caches, strict=True)):
            entering = steering.add_offset(layer, states[-1])
            states.append(run_layer(maps[layer], entering, *own, number=layer))
        return states[1:]

    later = [steering.add_offset(n, jnp.zeros_like(x)) for n in range(1, len(steering.offsets))]
    offsets = jnp.stack([*later, jnp.zeros_like(x)]) if later else None

    def scanned(x: Hidden, own: tuple[Any, ...]) -> tuple[Hidden, Hidden]:
        layer = own[0]

        def switched(projected: ProjectionName, x: Values) -> Values:
            each = [functools.partial(remap, projected) for remap in maps]
            return jax.lax.switch(layer, each, x) if steering.maps_of(projected) else x

        if offsets is not None:  # layer 0 takes the last, which is zero
            x += offsets[jnp.minimum(layer - 1, len(later))]
        x = run_layer(switched, x, *own[1:])
        return x, x

    stacked = (jax.tree.map(lambda *each: jnp.stack(each), *trees) for trees in (weights, caches))
    last, every = jax.lax.scan(
        scanned, steering.add_offset(0, x), (jnp.arange(len(blocks)), *stacked)
    )
    return [*every[:-1], last]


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
        steering: Steering = NO_STEERING,
        first_position: int = 0,
        *,
        both_ways: bool = False,
        packing: Packing | None = None,
        segments: Int[Array, "batch seq"] | None = None,
    ) -> list[Hidden]:
        steering, length = self._adapt_steering(steering), ids.shape[1]
        numbers = jnp.maximum(mask.cumsum(axis=1) - 1, 0)
        among_tokens = jnp.broadcast_to(mask[:, None, :], (*mask.shape, length))
        if self.architecture.causal and not both_ways:
            among_tokens &= _causal_mask(jnp.arange(length), length, steering)
        visible = jnp.concatenate([steering.slots_seen(numbers), among_tokens], axis=-1)
        positions = first_position + numbers
        attention_mask = self._attention_mask(visible, positions, jnp.arange(length), steering)
        attention_mask = attention_mask._replace(kernel=self.execution.kernel, packing=packing)
        x, caches = self._embed(ids, positions, segments), self._initial_caches(steering)
        offsets = tuple(pack(jnp.broadcast_to(o, x.shape), packing) for o in steering.offsets)
        x, steering = pack(x, packing), steering._replace(offsets=offsets)
        states = [
            x,
            *run_layers(list(self.blocks), x, attention_mask, caches, steering, self.execution),
        ]
        states = [unpack(state, packing) for state in states]
        return [*states[:-1], self._finish(states[-1], steering)]

    def empty_cache(self, batch: int, length: int, steering: Steering) -> Cache:
        heads, head_width = self.architecture.memory_heads, self.architecture.head_width
        zeros = jnp.zeros((batch, heads, length, head_width))
        room = KeyValues(zeros, zeros)
        return tuple(
            LayerCache(room if own is None else own.concat(room), cross)
            for own, cross in self._initial_caches(self._adapt_steering(steering))
        )

    def step(
        self,
        ids: Int[Array, " batch"],
        index: Int[Array, ""],
        cache: Cache,
        steering: Steering = NO_STEERING,
        first_position: int = 0,
    ) -> tuple[Float[Array, "batch embed"], Cache]:
        steering, number = self._adapt_steering(steering), jnp.reshape(index, 1)
        length = cache[0].own.keys.shape[2] - steering.slots
        seen = [steering.slots_seen(number), _causal_mask(number, length, steering)]
        positions = first_position + number[None]
        attention_mask = self._attention_mask(
            jnp.concatenate(seen, axis=-1)[None], positions, number, steering
        )
        x, slot, updated = self._embed(ids[:, None], positions), steering.slots + index, []
        for layer, (block, past) in enumerate(zip(self.blocks, cache, strict=True)):
            remap = functools.partial(steering.apply_maps, layer)
            recode = functools.partial(steering.apply_recode, layer)
            x, kept = block(
                steering.add_offset(layer, x), attention_mask, past, remap, slot, recode
            )
            updated.append(kept)
        return self._finish(x, steering)[:, 0], tuple(updated)

    def _adapt_steering(self, steering: Steering) -> Steering:
        """Converts to this network's units, and makes slots of a context if it must."""
        steering = self._in_own_units(steering)
        if steering.context is None or self.architecture.cross_attention:
            return steering
        slots = tuple(block.memory_slots(steering.context) for block in self.blocks)
        return steering._replace(context=None).merge(Steering(memory=slots))

    def _initial_caches(self, steering: Steering) -> list[LayerCache]:
        context, mask = steering.context, steering.context_mask
        packing = None if mask is None else Packing.of(mask, steering.context_room)
        return [
            LayerCache(
                steering.memory[layer] if steering.memory else None,
                None if context is None else block.cross.key_values(context, packing),
            )
            for layer, block in enumerate(self.blocks)
        ]

    def _attention_mask(
        self,
        visible: Bool[Array, "#batch seq slots"],
        positions: Int[Array, "#batch seq"],
        queries: Int[Array, " seq"],
        steering: Steering,
    ) -> AttentionMask:
        architecture, slots, bias, rotation = self.architecture, steering.slots, None, None
        cross_mask = None if steering.context_mask is None else steering.context_mask[:, None]
        if cross_mask is not None and steering.context is None:  # its states became the last slots
            around = slots - cross_mask.shape[-1], visible.shape[-1] - slots
            visible &= jnp.pad(cross_mask, ((0, 0), (0, 0), around), constant_values=True)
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
        return AttentionMask(
            visible, bias, rotation, context_visible=cross_mask, context_bias=steering.context_bias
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


def _causal_mask(
    queries: Int[Array, " seq"], keys: int, steering: Steering
) -> Bool[Array, "seq keys"]:
    behind = queries[:, None] - jnp.arange(keys)
    return (behind >= 0) & (behind <= steering.lookback)
