"""The LangVAE package's decoding loop, as an attention mask.

That loop writes each step's slot over an entry of its cache. So the first token sees slot 0, and
token i sees slots 1 to i, the token before it and itself.
"""

import dataclasses

from flax import nnx

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injector
from lvae_jax.models.injections.memory import Memory, MemoryInjector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import LAST_TOKEN, Steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class Window(Memory):
    kind = "window"

    slots: int = bounded(33, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _Window(self, latent, decoder, precision, rngs)


class _Window(MemoryInjector):
    def __call__(self, cue: Cue) -> Steering:
        steering = super().__call__(cue)
        spans = ((0, 0), *((slot, LAST_TOKEN) for slot in range(1, steering.slots)))
        return steering._replace(spans=spans, lookback=1)
