"""What bends a decoder towards one sentence. It says nothing of latents."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.nn.attention import KeyValues

Offset = Float[Array, "batch #seq embed"]


class Steering(NamedTuple):
    memory: tuple[KeyValues, ...] = ()
    """For each layer, slots that every token can attend to."""
    offsets: tuple[Offset, ...] = ()
    """Added to the inputs of the first layers. The first is an offset on the embeddings."""
    readouts: tuple[Callable[[Float[Array, "batch seq embed"]], Offset], ...] = ()
    """Each reads the last layer's standardised state and adds to what the logits are made from."""

    @property
    def slots(self) -> int:
        return self.memory[0].keys.shape[2] if self.memory else 0

    def joined(self, other: "Steering") -> "Steering":
        """Both at once: slots are put side by side and offsets are summed."""
        memory = self.memory or other.memory
        if self.memory and other.memory:
            memory = tuple(map(KeyValues.followed_by, self.memory, other.memory))
        fewer, more = sorted((self.offsets, other.offsets), key=len)
        offsets = (*map(jnp.add, fewer, more), *more[len(fewer) :])
        return Steering(memory, offsets, self.readouts + other.readouts)

    def entering(self, layer: int, x: Float[Array, "batch seq embed"]) -> Array:
        return x + self.offsets[layer] if layer < len(self.offsets) else x


UNSTEERED = Steering()
