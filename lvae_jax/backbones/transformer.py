"""The one transformer that every family is read into."""

import functools

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.nn.attention import KeyValues, attend
from lvae_jax.nn.layers import (
    ACTIVATIONS,
    Adaptation,
    Embedding,
    LayerNorm,
    Projection,
    standardize,
)
from lvae_jax.nn.precision import contract
from lvae_jax.nn.steering import UNSTEERED, Steering

Hidden = Float[Array, "batch seq embed"]
Cache = tuple[KeyValues, ...]
"""For each layer, its memory slots followed by room for the tokens."""


class Block(nnx.Module):
    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        self.architecture, self.precision = architecture, adaptation.precision
        width, mlp_width = architecture.width, architecture.mlp_width
        projection = functools.partial(Projection, adaptation=adaptation, rngs=rngs)
        self.query = projection(width, width, "query")
        self.key = projection(width, width, "key")
        self.value = projection(width, width, "value")
        self.output = projection(width, width, "output")
        self.up = projection(width, mlp_width, "up")
        self.down = projection(mlp_width, width, "down")
        self.attention_norm = LayerNorm(width, architecture.norm_epsilon, adaptation)
        self.mlp_norm = LayerNorm(width, architecture.norm_epsilon, adaptation)

    def __call__(
        self,
        x: Hidden,
        visible: Bool[Array, "#batch #seq slots"],
        past: KeyValues | None,
        write_at: Int[Array, ""] | None = None,
    ) -> tuple[Hidden, KeyValues]:
        """The tokens' keys and values follow `past`, or go into its slots from `write_at` on."""
        norm_first = self.architecture.norm_first
        inputs = self.attention_norm(x) if norm_first else x
        context = KeyValues(self._by_head(self.key(inputs)), self._by_head(self.value(inputs)))
        if past is not None:
            context = (
                past.followed_by(context) if write_at is None else past.written(context, write_at)
            )
        attended = attend(self._by_head(self.query(inputs)), context, visible, self.precision)
        x = x + self.output(attended.swapaxes(1, 2).reshape(x.shape))
        if norm_first:
            return x + self._mlp(self.mlp_norm(x)), context
        x = self.attention_norm(x)
        return self.mlp_norm(x + self._mlp(x)), context

    def _by_head(self, x: Hidden) -> Float[Array, "batch heads seq head"]:
        return x.reshape(*x.shape[:2], self.architecture.heads, -1).swapaxes(1, 2)

    def _mlp(self, x: Hidden) -> Hidden:
        return self.down(ACTIVATIONS[self.architecture.activation](self.up(x)))


class Transformer(nnx.Module):
    """Knows nothing of latents: whatever steers it arrives as `Steering`."""

    def __init__(self, architecture: Architecture, adaptation: Adaptation, rngs: nnx.Rngs) -> None:
        self.architecture, self.precision = architecture, adaptation.precision
        width, vocabulary = architecture.width, architecture.vocabulary
        is_head = architecture.causal and not architecture.own_head
        self.tokens = Embedding(vocabulary, width, adaptation, multiplied=is_head)
        self.positions = Embedding(architecture.positions, width, adaptation)
        self.norm = LayerNorm(width, architecture.norm_epsilon, adaptation)
        self.blocks = nnx.List(
            [Block(architecture, adaptation, rngs) for _ in range(architecture.layers)]
        )
        if architecture.token_types:
            self.token_types = Embedding(architecture.token_types, width, adaptation)
        if architecture.pooler:
            self.pooler = Projection(width, width, "pooler", adaptation, rngs)
        if architecture.own_head:
            self.head = Embedding(vocabulary, width, adaptation, multiplied=True)

    def __call__(
        self,
        ids: Int[Array, "batch seq"],
        mask: Bool[Array, "batch seq"],
        steering: Steering = UNSTEERED,
        first_position: int = 0,
    ) -> list[Hidden]:
        """The states after the embeddings and after each layer. Padding may be on either side."""
        positions = first_position + jnp.maximum(mask.cumsum(axis=1) - 1, 0)
        visible = mask[:, None, :]
        if self.architecture.causal:
            visible &= jnp.tri(ids.shape[1], dtype=bool)
        visible = jnp.pad(visible, ((0, 0), (0, 0), (steering.slots, 0)), constant_values=True)
        states = [self._embed(ids, positions)]
        for layer, block in enumerate(self.blocks):
            memory = steering.memory[layer] if steering.memory else None
            states.append(block(steering.entering(layer, states[-1]), visible, memory)[0])
        return [*states[:-1], self._finish(states[-1], steering)]

    def empty_cache(self, batch: int, length: int, steering: Steering) -> Cache:
        """Room for `length` tokens behind the steering's memory."""
        zeros = jnp.zeros((batch, self.architecture.heads, length, self.architecture.head_width))
        room = KeyValues(zeros, zeros)
        if steering.memory:
            return tuple(memory.followed_by(room) for memory in steering.memory)
        return (room,) * len(self.blocks)

    def step(
        self,
        ids: Int[Array, " batch"],
        index: Int[Array, ""],
        cache: Cache,
        steering: Steering = UNSTEERED,
        first_position: int = 0,
    ) -> tuple[Float[Array, "batch embed"], Cache]:
        """The last state of token number `index`, given a cache of those before it."""
        slot = steering.slots + index
        x = self._embed(ids[:, None], first_position + index)
        updated = []
        for layer, (block, past) in enumerate(zip(self.blocks, cache, strict=True)):
            visible = jnp.arange(past.keys.shape[2]) <= slot
            x, context = block(steering.entering(layer, x), visible[None, None], past, slot)
            updated.append(context)
        return self._finish(x, steering)[:, 0], tuple(updated)

    @property
    def head_table(self) -> Float[Array, "vocab embed"]:
        return (self.head if self.architecture.own_head else self.tokens).table[...]

    def logits(self, hidden: Float[Array, "*rows embed"]) -> Float[Array, "*rows vocab"]:
        return contract("...e,ve->...v", hidden, self.head_table, self.precision)

    def _embed(self, ids: Int[Array, "batch seq"], positions: Array) -> Hidden:
        x = self.tokens(ids) + self.positions(positions)
        if self.architecture.token_types:
            x += self.token_types.table[...][0]
        return x if self.architecture.norm_first else self.norm(x)

    def _finish(self, x: Hidden, steering: Steering) -> Hidden:
        last = self.norm(x) if self.architecture.norm_first else x
        for readout in steering.readouts:
            last += readout(standardize(x, self.architecture.norm_epsilon))
        return last
