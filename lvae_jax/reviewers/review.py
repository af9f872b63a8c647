"""What a reviewer is shown. It gives values for each row, and its term makes the loss of them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace, Z
from lvae_jax.data.attributes import Values
from lvae_jax.data.tokens import Tokens
from lvae_jax.decoders.causal import CausalDecoder, Steer
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.objectives.term import ByRows


class Seen(NamedTuple):
    """A pass. Beside a syntax group, all of it is of the `semantic` group."""

    space: LatentSpace
    evidence: DiagonalGaussian
    z: Z
    unfolded: Z
    nll: Float[Array, " batch"]
    target: Tokens
    values: Values | None
    key: PRNGKeyArray
    decoder: CausalDecoder
    densities: Callable[[Z], Densities]
    steer: Callable[[Z], Steer]
    say: Callable[[Z, int], Int[Array, "batch seq"]]
    """Greedily, up to an end token and without a gradient."""


class Vocabulary(NamedTuple):
    size: int
    end: int


class Reviewer(nnx.Module):
    def __call__(self, seen: Seen) -> Any:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reviewed(ByRows):
    def unmet(self, bottleneck: Bottleneck) -> str | None:
        """The settings that it needs, if the bottleneck is not such."""
        return None

    def review(self, seen: Seen) -> Any:
        """For a term without weights."""
        raise NotImplementedError

    def build(self, space: LatentSpace, vocabulary: Vocabulary, rngs: nnx.Rngs) -> Reviewer:
        return _Weightless(self)


class _Weightless(Reviewer):
    def __init__(self, term: Reviewed) -> None:
        self.term = term

    def __call__(self, seen: Seen) -> Any:
        return self.term.review(seen)
