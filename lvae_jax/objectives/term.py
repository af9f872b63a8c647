"""What a term is given and what it returns."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.example import Example
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.quantizing import Gaps

Logs = dict[str, Array]


class Outputs(NamedTuple):
    """One pass of a batch through an autoencoder."""

    posterior: DiagonalGaussian
    z: Float[Array, "batch latent"]
    kl: Float[Array, "batch latent"]
    nll: Float[Array, " batch"]
    """Nats a sentence: summed over its tokens and the end token."""
    tokens: Float[Array, " batch"]
    weights: Float[Array, " batch"]
    """1 for a sentence, 0 for a row that only fills the batch."""
    by_term: Any = None
    """By kind, what the network found for each row, for the terms that need more than this."""

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        """The mean over real sentences."""
        return weighted_mean(values, self.weights)


class CodedOutputs(NamedTuple):
    """One pass through a model without a posterior. The fields of `Outputs` mean the same here."""

    nll: Float[Array, " batch"]
    tokens: Float[Array, " batch"]
    weights: Float[Array, " batch"]
    gaps: Gaps
    codes: Any
    """What its codebooks chose, if it has any."""

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        return weighted_mean(values, self.weights)


def weighted_mean(values: Float[Array, "batch ..."], weights: Float[Array, " batch"]) -> Array:
    return (weights.reshape(-1, *[1] * (values.ndim - 1)) * values).sum(axis=0) / weights.sum()


def log_mean_exp(
    logs: Float[Array, "*draws batch variables"], weights: Float[Array, " batch"]
) -> Float[Array, "*draws variables"]:
    """Over the real rows."""
    return jax.nn.logsumexp(logs, axis=-2, where=weights[:, None] > 0) - jnp.log(weights.sum())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Term(Part, abc.ABC):
    @abc.abstractmethod
    def __call__(self, outputs: Any, progress: Float[Array, ""]) -> tuple[Float[Array, ""], Logs]:
        """Its weighted share of the loss, and values to log. `progress` runs from 0 to 1."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class ByRows(Term):
    """The network does its work, and by default gives a loss for each row."""

    weight: float = bounded(1.0, least=0)

    def __call__(self, outputs: Any, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        loss = outputs.average(outputs.by_term[self.kind])
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Supervised(Term):
    """A term that needs a layer of annotation. Training adds that to text which lacks it."""

    layer: ClassVar[str]

    @property
    @abc.abstractmethod
    def width(self) -> int:
        """How many labels a sentence has, and how many dimensions of the latent they use."""

    @abc.abstractmethod
    def labels(self, examples: Sequence[Example]) -> Float[np.ndarray, "rows width"]:
        """NaN for what is not known."""

    @abc.abstractmethod
    def given(
        self, labels: Float[Array, "batch width"], outputs: Outputs
    ) -> tuple[Float[Array, ""], Logs]: ...

    def __call__(
        self, outputs: Outputs, progress: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Logs]:
        """For a batch without labels, as when a step is only timed or compiled."""
        return self.given(jnp.full((len(outputs.z), self.width), jnp.nan), outputs)
