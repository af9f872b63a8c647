"""Embedding injection (Li et al. 2020): the latent is added to the input at every position."""

import dataclasses

from flax import nnx

from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class Embedding(Injection):
    kind = "embedding"

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _Embedding(
            Dense(latent, decoder.width, precision=precision, rngs=rngs, scale=0.01, bias=False)
        )


class _Embedding(Injector):
    def __init__(self, offset: Dense) -> None:
        self.offset = offset

    def __call__(self, cue: Cue) -> Steering:
        return Steering(offsets=(self.offset(cue.z)[:, None],))
