"""Readout injection: the latent enters only after the last layer."""

import dataclasses
import functools

import jax.numpy as jnp
from flax import nnx

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class Readout(Injection):
    """The last state h gains A z, which shifts all logits alike at every position (Fang et al.
    2021), or with a `hidden` layer A tanh(B h + C z) (Wang and Wan 2019)."""

    kind = "readout"

    hidden: int = bounded(0, least=0, most=65_536)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _Readout(self.hidden, latent, decoder.width, precision, rngs)


class _Readout(Injector):
    def __init__(
        self, hidden: int, latent: int, width: int, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        self.out, self.mixes = dense(hidden or latent, width, scale=0.01), bool(hidden)
        if hidden:
            self.state, self.latent = dense(width, hidden, bias=True), dense(latent, hidden)

    def __call__(self, cue: Cue) -> Steering:
        def readout(state: Hidden) -> Hidden:
            z = cue.z[:, None]
            return self.out(jnp.tanh(self.state(state) + self.latent(z)) if self.mixes else z)

        return Steering(readouts=(readout,))
