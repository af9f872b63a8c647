"""What a head is, and the one term that every head is trained by."""

import abc
import dataclasses
from typing import Any, NamedTuple

import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import Part
from lvae_jax.encoders.pooled import PooledEncoder
from lvae_jax.nn.precision import Precision
from lvae_jax.objectives.term import Logs, Term

Losses = dict[str, Float[Array, " batch"]]
"""By name, each example's loss."""


class TaskBatch(NamedTuple):
    inputs: Any
    targets: Any
    weights: Float[Array | np.ndarray, " batch"]
    """1 for an example, 0 for a row that only fills the batch."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Head(Part, abc.ABC):
    @abc.abstractmethod
    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> Any:
        """A module with `losses(encoder, inputs, targets, key)`. Only a key brings dropout."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Supervision(Term):
    """The sum of a head's losses, each averaged over the examples."""

    def __call__(
        self, outputs: tuple[Losses, Float[Array, " batch"]], progress: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Logs]:
        losses, weights = outputs
        means = {name: (weights * loss).sum() / weights.sum() for name, loss in losses.items()}
        first, *others = means.values()
        return sum(others, first), means
