"""Cross injection: the latent becomes states in the place of an encoder's, for T5 or BART."""

import dataclasses

from flax import nnx

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering

_ENCODER_SIZED = 0.2  # about the deviation of T5's last encoder states


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cross(Injection):
    kind = "cross"

    states: int = bounded(8, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        outputs = self.states * decoder.width
        dense = Dense(latent, outputs, precision=precision, rngs=rngs, scale=_ENCODER_SIZED)
        return _Cross(dense, self.states)


class _Cross(Injector):
    def __init__(self, states: Dense, count: int) -> None:
        self.states, self.count = states, count

    def __call__(self, cue: Cue) -> Steering:
        return Steering(context=self.states(cue.z).reshape(len(cue.z), self.count, -1))
