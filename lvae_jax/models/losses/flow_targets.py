"""Where a flow over a frozen autoencoder is trained to put each sentence."""

import abc
import dataclasses
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, bounded

Rows = Float[Array | np.ndarray, "batch latent"]
Losses = dict[str, Float[Array, " batch"]]


class TargetGaussians(NamedTuple):
    """For each row, a Gaussian on the flow's far side."""

    mean: Rows
    variance: Rows


@dataclasses.dataclass(frozen=True, kw_only=True)
class Target(Part, abc.ABC):
    noise: float = bounded(0.0, least=0)
    """Added to the flow's inputs in training, in standard deviations of each dimension."""

    def losses(self, flow: Any, x: Rows, goals: TargetGaussians) -> Losses:
        """-log p(x) = -log N(T(x); mean, variance) - log|det dT/dx|, for a distrax bijector T."""
        moved, log_det = flow.forward_and_log_det(x)
        constant = jnp.log(2 * math.pi * goals.variance).sum(axis=1) / 2
        return {"nll": _squared_error(moved, goals) + constant - log_det}


@dataclasses.dataclass(frozen=True, kw_only=True)
class StandardTarget(Target):
    """N(0, I)."""

    kind = "standard"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClusterTarget(Target):
    """A Gaussian for each content of one role, around its centre in the autoencoder's space."""

    kind = "clusters"

    role: str = "ARG0"
    contents: tuple[str, ...] = ()
    """Head words. None means the role's `commonest`."""
    commonest: int = bounded(4, least=2, most=1000)
    variance: float = bounded(0.4, above=0)
    spread: float = bounded(1.0, above=0)
    """A factor on each centre's distance from the mean of the centres."""
    fill: int = bounded(0, least=0, most=100_000)
    """Geometric augmentation tries to bring each cluster up to this many sentences."""
    step: float = bounded(1.0, least=0)
    """How far augmentation moves a coordinate towards its new draw."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DefinitionTarget(Target):
    """From a word's vector w to the posterior of its definition, with no log-determinant.

    `define` is sum (T(w) - mean)^2 / (2 variance), and `lookup` is the mean of (T^-1(mean) - w)^2.
    """

    kind = "definitions"

    vectors: str = "encoder"
    """The data's column of word vectors, or `encoder` for the base model's latent of the word."""
    define: float = bounded(1.0, least=0)
    lookup: float = bounded(1.0, least=0)
    """Weights. At 1, a loss is 1 for always answering with the training mean."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.define or self.lookup):
            raise InputError("target.define and target.lookup are both 0, so nothing would train")

    def losses(self, flow: Any, x: Rows, goals: TargetGaussians) -> Losses:
        return {
            "define": _squared_error(flow.forward(x), goals),
            "lookup": jnp.square(flow.inverse(goals.mean) - x).mean(axis=1),
        }


def _squared_error(moved: Array, goals: TargetGaussians) -> Float[Array, " batch"]:
    return (jnp.square(moved - goals.mean) / goals.variance).sum(axis=1) / 2
