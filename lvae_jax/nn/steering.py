"""What steers a decoder towards one sentence, in terms of its layers and not of latents."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.nn.attention import KeyValues

Offset = Float[Array, "batch #seq embed"]
Values = Float[Array, "batch seq values"]
ProjectionName = Literal["query", "key", "value"]
Remap = Callable[[ProjectionName, Values], Values]
Sublayer = Literal["attention", "mlp"]
Recode = Callable[[int, Sublayer, Float[Array, "batch seq embed"]], Float[Array, "batch seq embed"]]

LAST_TOKEN = 2**30


class Prefix(NamedTuple):
    """The tokens that a decoder has been given before the positions that it is computing."""

    total: Float[Array, "batch seq embed"]
    """At each position, the sum of the embeddings of its inputs so far."""
    ids: Int[Array, "batch length"]
    """All its inputs, from the start token on. Those after a position must not be read for it."""
    at: Int[Array, " seq"]
    """Where those positions are in `ids`."""


class Boosts(NamedTuple):
    """Each raises a token's odds by the factor 1 + exp(log). Those of one token add up."""

    ids: Int[Array, "batch boosts"]
    logs: Float[Array, "batch seq boosts"]


class Steering(NamedTuple):
    """All that an `Injector` may add to a decoder's computation. Every field is optional.

    Args:
        memory: For each layer, `KeyValues` that the tokens attend to.
        offsets: Arrays that are added to the inputs of the first layers.
        readouts: Functions of the last hidden state, whose results are added to it.
        context: States for cross-attention.
        value_maps: Functions of a layer's number and its attention values, which they replace.
            `query_maps` and `key_maps` are alike. The other fields are internal.

    Example:
        ```python
        steering = Steering(offsets=(offset[:, None],) * decoder.layers)
        ```
    """

    memory: tuple[KeyValues, ...] = ()
    """For each layer, slots that the tokens attend to."""
    offsets: tuple[Offset, ...] = ()
    """Added to the inputs of the first layers. The first is an offset on the embeddings."""
    readouts: tuple[Callable[[Float[Array, "batch seq embed"]], Offset], ...] = ()
    """Each reads the last layer's standardised state and adds to what the logits are made from."""
    context: Float[Array, "batch states embed"] | None = None
    """States for cross-attention. Without that, each layer's own projections make slots of them."""
    value_maps: tuple[Callable[[int, Values], Values], ...] = ()
    """Each takes a layer's number and its tokens' values, all heads joined, and returns others."""
    spans: tuple[tuple[int, int], ...] = ()
    """For each slot of `memory`, the first and last token that sees it. By default, all do."""
    lookback: int = LAST_TOKEN
    """How many of the tokens before it a token sees."""
    context_mask: Bool[Array, "batch states"] | None = None
    """Which states of `context` are seen. By default, all are."""
    context_room: int | None = None
    """If given, those that are seen are packed into this length, and only they are computed."""
    context_bias: Float[Array, "#heads seq states"] | None = None
    """Added to the scores of cross-attention, by a decoder that has that."""
    recode: Recode | None = None
    """Replaces what a layer's attention or MLP is about to add to the states."""
    query_maps: tuple[Callable[[int, Values], Values], ...] = ()
    key_maps: tuple[Callable[[int, Values], Values], ...] = ()
    """As `value_maps`. They act before any rotation, and not on cross-attention."""
    boosts: Callable[[Float[Array, "batch seq embed"]], Boosts] | None = None
    """Reads what the logits are made from. The decoder applies them, and not its backbone."""

    @property
    def slots(self) -> int:
        return self.memory[0].keys.shape[2] if self.memory else 0

    @property
    def slot_spans(self) -> tuple[tuple[int, int], ...]:
        return self.spans or ((0, LAST_TOKEN),) * self.slots

    def merge(self, other: "Steering") -> "Steering":
        """Applies both: slots and states are put side by side, and offsets are summed."""
        memory = self.memory or other.memory
        if self.memory and other.memory:
            memory = tuple(map(KeyValues.concat, self.memory, other.memory))
        fewer, more = sorted((self.offsets, other.offsets), key=len)
        contexts = [states for states in (self.context, other.context) if states is not None]
        masks = [x.context_mask for x in (self, other) if x.context_mask is not None]
        if (masks and len(contexts) > 1) or (self.recode and other.recode):
            raise ValueError("a masked context, or a recoding, cannot be joined with another")
        return Steering(
            memory=memory,
            offsets=(*map(jnp.add, fewer, more), *more[len(fewer) :]),
            readouts=self.readouts + other.readouts,
            context=jnp.concatenate(contexts, axis=1) if contexts else None,
            value_maps=self.value_maps + other.value_maps,
            spans=self.slot_spans + other.slot_spans,
            lookback=min(self.lookback, other.lookback),
            context_mask=masks[0] if masks else None,
            context_room=self.context_room or other.context_room,
            context_bias=self.context_bias if self.context is not None else other.context_bias,
            recode=self.recode or other.recode,
            query_maps=self.query_maps + other.query_maps,
            key_maps=self.key_maps + other.key_maps,
            boosts=self.boosts or other.boosts,
        )

    def slots_seen(self, tokens: Int[Array, "*rows"]) -> Bool[Array, "*rows slots"]:
        """Which slots the tokens at these positions, counted from 0, attend to."""
        first, last = np.array(self.slot_spans, np.int32).reshape(-1, 2).T
        return (tokens[..., None] >= first) & (tokens[..., None] <= last)

    def add_offset(self, layer: int, x: Float[Array, "batch seq embed"]) -> Array:
        return x + self.offsets[layer] if layer < len(self.offsets) else x

    def maps_of(self, projected: ProjectionName) -> tuple[Callable[[int, Values], Values], ...]:
        return {"query": self.query_maps, "key": self.key_maps, "value": self.value_maps}[projected]

    def apply_maps(self, layer: int, projected: ProjectionName, x: Values) -> Values:
        for own in self.maps_of(projected):
            x = own(layer, x)
        return x

    def apply_recode(
        self, layer: int, sublayer: Sublayer, x: Float[Array, "batch seq embed"]
    ) -> Array:
        return x if self.recode is None else self.recode(layer, sublayer, x)


def identity_remap(projected: ProjectionName, x: Values) -> Values:
    return x


NO_STEERING = Steering()
