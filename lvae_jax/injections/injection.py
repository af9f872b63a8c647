"""What every injection provides."""

import abc
import dataclasses
from typing import NamedTuple

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.base.settings import Part
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering


class Cue(NamedTuple):
    """All that an injection may depend on."""

    z: Float[Array, "batch latent"]
    said: Float[Array, "batch seq embed"]
    """At each position, the sum of the decoder's embeddings of the tokens up to it."""
    dropout_key: PRNGKeyArray | None = None
    """Given in training only."""


class Injector(nnx.Module):
    def __call__(self, cue: Cue) -> Steering:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Injection(Part, abc.ABC):
    @abc.abstractmethod
    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector: ...
