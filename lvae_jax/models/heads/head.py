"""What a head is, and the one term that every head is trained by."""

import abc
import dataclasses
from typing import Any

from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import Part
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.losses.term import Logs, Outputs, Term
from lvae_jax.nn.precision import Precision

Losses = dict[str, Float[Array, " batch"]]
"""By name, each example's loss."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Head(Part, abc.ABC):
    @abc.abstractmethod
    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> Any:
        """A module with `losses(encoder, inputs, targets, key)`. Only a key brings dropout."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class HeadLosses(Term):
    """The sum of a head's losses, each averaged over the examples."""

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        means = {name: outputs.average(loss) for name, loss in outputs.head_losses.items()}
        first, *others = means.values()
        return sum(others, first), means
