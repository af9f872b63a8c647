"""Remainder injection: the decoder is told, at each position, what it has still to say.

The remainder is the latent less a linear image of the tokens said so far. A pooled sentence
vector is close to a sum over words, so taking out the words already said leaves the others
clearer, and leaves nothing that would make the decoder repeat itself.
"""

import dataclasses
import functools

import jax
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering

# Embeddings are far smaller than the states of later layers, and logits are quick to overshoot.
_EMBEDDING_GAIN, _READOUT_GAIN = 0.1, 0.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Remainder(Injection):
    """r = z - A said. Each layer's input gains B_l r, and the last state h gains
    C r + D (gelu(E h + F r) * G r), a gate that picks the part of r that is due next."""

    kind = "remainder"

    gates: int = bounded(512, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return RemainderInjector(self.gates, latent, decoder, precision, rngs)


class GatedInjector(Injector):
    """The maps B to G, for a remainder that is found in any way."""

    def __init__(
        self, gates: int, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        width = decoder.width
        self.layers = nnx.List([dense(latent, width, scale=0.01) for _ in range(decoder.layers)])
        self.direct = dense(latent, width, scale=0.01)
        self.gate_from_state = dense(width, gates, bias=True)
        self.gate_from_remainder = dense(latent, gates)
        self.gated = dense(latent, gates)
        self.gated_out = dense(gates, width, scale=0.01)

    def __call__(self, cue: Cue) -> Steering:
        assert cue.remaining is not None
        return self.of(cue.remaining)

    def of(self, remainder: Float[Array, "batch seq latent"]) -> Steering:
        first, *later = (layer(remainder) for layer in self.layers)

        def readout(state: Float[Array, "batch seq embed"]) -> Float[Array, "batch seq embed"]:
            gate = jax.nn.gelu(self.gate_from_state(state) + self.gate_from_remainder(remainder))
            chosen = self.gated_out(gate * self.gated(remainder))
            return _READOUT_GAIN * (self.direct(remainder) + chosen)

        return Steering(offsets=(_EMBEDDING_GAIN * first, *later), readouts=(readout,))


class RemainderInjector(GatedInjector):
    def __init__(
        self, gates: int, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        self.said = Dense(
            decoder.width, latent, precision=precision, rngs=rngs, bias=False, scale=0.01
        )
        super().__init__(gates, latent, decoder, precision, rngs)

    def __call__(self, cue: Cue) -> Steering:
        z = cue.z[:, None] if cue.remaining is None else cue.remaining
        return self.of(z - self.said(cue.said))
