"""An LSTM (Hochreiter and Schmidhuber 1997) that is used, and steered, like a transformer.

Each layer's cells are projected back to the embeddings' width. A memory slot's key and value are
added to the output and the cells just before the first token that would see it, so a plain slot
is the first state. Context states are averaged into the input. Maps of values act on the
candidate cells, of keys on the gate that writes them, and of queries on the gate that shows them.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Cache, Hidden, Network
from lvae_jax.nn.layers import Dense, Embedding
from lvae_jax.nn.packing import Packing
from lvae_jax.nn.precision import Precision, contract
from lvae_jax.nn.steering import NO_STEERING, Remap, Steering, identity_remap


class LstmState(NamedTuple):
    output: Float[Array, "... cells"]
    cells: Float[Array, "... cells"]


class LstmLayer(nnx.Module):
    def __init__(self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.size = size = architecture.head_width
        self.inputs = dense(architecture.width, 4 * size, axes=(None, "mlp"))
        self.inputs.bias = nnx.Param(jnp.zeros(4 * size).at[size : 2 * size].set(1))  # remember
        self.recurrent = dense(size, 4 * size, bias=False, axes=(None, "mlp"))
        self.output = dense(size, architecture.width, bias=False, axes=("mlp",))

    def empty(self, batch: int) -> LstmState:
        return LstmState(jnp.zeros((batch, self.size)), jnp.zeros((batch, self.size)))

    def __call__(
        self,
        x: Hidden,
        mask: Bool[Array, "batch seq"],
        state: LstmState,
        added: LstmState | None = None,
        remap: Remap = identity_remap,
        *,
        reverse: bool = False,
    ) -> tuple[Hidden, LstmState]:
        """`added` joins the state before each token. Padding leaves the state as it is."""

        def advance(
            old: LstmState, token: tuple[Array, Array, LstmState | None]
        ) -> tuple[LstmState, Array]:
            gates, is_real, more = token
            state = old if more is None else LstmState(*map(jnp.add, old, more))
            write, keep, candidate, show = jnp.split(gates + self.recurrent(state.output), 4, -1)
            candidate = remap("value", jnp.tanh(candidate)[:, None])[:, 0]
            write, show = remap("key", write[:, None])[:, 0], remap("query", show[:, None])[:, 0]
            cells = jax.nn.sigmoid(keep) * state.cells + jax.nn.sigmoid(write) * candidate
            new = LstmState(jax.nn.sigmoid(show) * jnp.tanh(cells), cells)
            kept = jax.tree.map(functools.partial(jnp.where, is_real[:, None]), new, old)
            return kept, new.output

        by_token = jax.tree.map(lambda x: x.swapaxes(0, 1), (self.inputs(x), mask, added))
        state, outputs = jax.lax.scan(advance, state, by_token, reverse=reverse)
        return self.output(outputs.swapaxes(0, 1)), state


class Lstm(Network):
    """Starts from random weights, all of which are trained."""

    def __init__(self, architecture: Architecture, precision: Precision, rngs: nnx.Rngs) -> None:
        self.architecture, self.precision = architecture, precision
        shape, layers = (architecture.vocabulary, architecture.width), range(architecture.layers)
        self.tokens = Embedding.new(*shape, scale=1.0, rngs=rngs)
        self.layers = nnx.List([LstmLayer(architecture, precision, rngs) for _ in layers])
        if not architecture.causal:
            self.reverse_layers = nnx.List(
                [LstmLayer(architecture, precision, rngs) for _ in layers]
            )
        if architecture.own_head:
            self.head = Embedding.new(*shape, scale=architecture.width**-0.5, rngs=rngs)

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
        cache = self.empty_cache(len(ids), ids.shape[1], steering)
        return self._run(ids, mask, mask.cumsum(axis=1) - 1, cache, steering)[0]

    def empty_cache(self, batch: int, length: int, steering: Steering) -> Cache:
        return tuple(layer.empty(batch) for layer in self.layers)

    def step(
        self,
        ids: Int[Array, " batch"],
        index: Int[Array, ""],
        cache: Cache,
        steering: Steering = NO_STEERING,
        first_position: int = 0,
    ) -> tuple[Float[Array, "batch embed"], Cache]:
        mask, numbers = jnp.ones((len(ids), 1), bool), jnp.full((len(ids), 1), index)
        states, cache = self._run(ids[:, None], mask, numbers, cache, steering)
        return states[-1][:, 0], cache

    def _run(
        self,
        ids: Int[Array, "batch seq"],
        mask: Bool[Array, "batch seq"],
        numbers: Int[Array, "batch seq"],
        cache: Cache,
        steering: Steering,
    ) -> tuple[list[Hidden], Cache]:
        steering, states, updated = self._in_own_units(steering), [self.tokens(ids)], []
        for index, (layer, state) in enumerate(zip(self.layers, cache, strict=True)):
            x = steering.add_offset(index, states[-1])
            if index == 0 and steering.context is not None:
                x += steering.context.mean(axis=1, keepdims=True)
            remap = functools.partial(steering.apply_maps, index)
            y, state = layer(x, mask, state, _memory_inputs(steering, index, numbers), remap)
            if not self.architecture.causal:
                y += self.reverse_layers[index](x, mask, layer.empty(len(ids)), reverse=True)[0]
            states.append(y)
            updated.append(state)
        return [*states[:-1], self._read_out(states[-1], states[-1], steering)], tuple(updated)


def _memory_inputs(
    steering: Steering, layer: int, numbers: Int[Array, "batch seq"]
) -> LstmState | None:
    """For each token, the mean of the slots that it is the first to see."""
    if not steering.memory:
        return None
    arrives = numbers[..., None] == np.array(steering.slot_spans)[:, 0]
    shares = arrives / jnp.maximum(arrives.sum(axis=-1, keepdims=True), 1)
    slots = steering.memory[layer]
    return LstmState(*(contract("bts,bsc->btc", shares, x[:, 0], "float32") for x in slots))
