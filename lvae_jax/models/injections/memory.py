"""Memory injection (Li et al. 2020): the latent becomes key and value slots in every layer."""

import dataclasses
import functools
import math

import jax
import jax.numpy as jnp
from flax import nnx

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.dropout import dropout
from lvae_jax.nn.layers import SentenceDense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class Memory(Injection):
    """Slots enter attention as they are: no norm, projection or position."""

    kind = "memory"

    slots: int = bounded(1, least=1)
    tied: bool = False
    """One vector is both key and value, as in Optimus."""
    bias: bool = True
    hidden: int = bounded(0, least=0)
    """The width of a hidden layer between the latent and the slots; 0 for none."""
    dropout: float = bounded(0.0, least=0, most=0.99)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return MemoryInjector(self, latent, decoder, precision, rngs)


class MemoryInjector(Injector):
    def __init__(
        self,
        config: Memory,
        latent: int,
        decoder: Architecture,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> None:
        self.dropout = config.dropout
        vectors = 1 if config.tied else 2
        self.shape = (vectors, decoder.memory_heads, config.slots, decoder.head_width)
        dense = functools.partial(SentenceDense, precision=precision, rngs=rngs, bias=config.bias)
        self.hidden = dense(latent, config.hidden) if config.hidden else None
        inputs, outputs = config.hidden or latent, math.prod(self.shape)
        self.layers = nnx.List([dense(inputs, outputs, scale=0.1) for _ in range(decoder.layers)])

    def __call__(self, cue: Cue) -> Steering:
        memory, z = [], cue.z if self.hidden is None else jax.nn.gelu(self.hidden(cue.z))
        for index, layer in enumerate(self.layers):
            flat = layer(z)
            if self.dropout and cue.dropout_key is not None:
                flat = dropout(flat, self.dropout, jax.random.fold_in(cue.dropout_key, index))
            slots = [x.reshape(-1, *self.shape[1:]) for x in jnp.split(flat, self.shape[0], axis=1)]
            memory.append(KeyValues(slots[0], slots[-1]))
        return Steering(memory=tuple(memory))
