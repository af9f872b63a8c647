"""What every injection provides."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering


class Cue(NamedTuple):
    """All that an injection may depend on."""

    z: Float[Array, "batch latent"]
    said: Float[Array, "batch seq embed"]
    """At each position, the sum of the decoder's embeddings of the tokens up to it."""
    dropout_key: PRNGKeyArray | None = None
    """Given in training only."""
    remaining: Float[Array, "batch seq latent"] | None = None
    """If the latent holds a code of the tokens, what is left of it at each position."""


class Injector(nnx.Module):
    def __call__(self, cue: Cue) -> Steering:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Injection(Part, abc.ABC):
    reads: Literal["all", "semantic", "syntax"] = "all"
    """The group of the latent that it is given."""

    @property
    def latent_groups(self) -> tuple[str, ...]:
        return (self.reads,)

    def routed(
        self,
        groups: Mapping[str, slice],
        decoder: Architecture,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> tuple[Injector, slice]:
        """With the part of the latent that it must be given."""
        span = groups[self.reads]
        return self.build(span.stop - span.start, decoder, precision, rngs), span

    @abc.abstractmethod
    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector: ...
