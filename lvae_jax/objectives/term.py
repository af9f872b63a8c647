"""What a term is given and what it returns."""

import abc
import dataclasses
from typing import Any, NamedTuple

from jaxtyping import Array, Float

from lvae_jax.base.settings import Part
from lvae_jax.distributions.gaussian import DiagonalGaussian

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

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        """The mean over real sentences."""
        weights = self.weights.reshape(-1, *[1] * (values.ndim - 1))
        return (weights * values).sum(axis=0) / self.weights.sum()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Term(Part, abc.ABC):
    @abc.abstractmethod
    def __call__(self, outputs: Any, progress: Float[Array, ""]) -> tuple[Float[Array, ""], Logs]:
        """Its weighted share of the loss, and values to log. `progress` runs from 0 to 1."""
