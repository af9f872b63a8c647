"""The KL term, with cyclical annealing (Fu et al. 2019) and a threshold (Li et al. 2020)."""

import dataclasses
from typing import ClassVar, Literal

import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.metrics.latent import active_units
from lvae_jax.models.losses.term import Logs, Outputs, Term


@dataclasses.dataclass(frozen=True, kw_only=True)
class KL(Term):
    """beta(progress) * mean_b sum_d max(threshold, kl[b, d]), in nats a sentence."""

    kind = "kl"
    needs_posterior: ClassVar[bool] = True

    beta: float = bounded(1.0, least=0)
    cycles: int = bounded(1, least=1)
    rest: float = bounded(0.25, least=0, most=1)
    """The share of each cycle spent at zero."""
    rise: float = bounded(0.25, least=0, most=1)
    """The share of each cycle spent climbing to `beta`."""
    shape: Literal["linear", "sigmoid"] = "linear"
    """Of that climb."""
    threshold: float = bounded(0.0, least=0)
    """Nats that cost nothing."""
    per: Literal["dimension", "batch_dimension", "sentence"] = "dimension"
    """The threshold applies to each kl[b, d], to each d's mean, or to each sentence's sum."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rest + self.rise > 1:
            raise InputError(
                f"terms.kl: rest ({self.rest}) and rise ({self.rise}) add up to more than a cycle"
            )

    def weight(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        # The nudge keeps a cycle's first step from rounding down into the cycle before.
        phase = progress * self.cycles - jnp.floor(progress * self.cycles * (1 + 2e-7))
        phase = jnp.maximum(phase, 0)
        if self.rise == 0:
            return self.beta * (phase >= self.rest)
        climbed = jnp.clip((phase - self.rest) / self.rise, 0, 1)
        if self.shape == "sigmoid":  # the logistic curve from -6 to 6, stretched to reach 0 and 1
            climbed = (1 + jnp.tanh(6 * climbed - 3) / jnp.tanh(3.0)) / 2
        return self.beta * climbed

    def penalty(self, outputs: Outputs) -> Float[Array, ""]:
        if self.per == "batch_dimension":
            return jnp.maximum(outputs.average(outputs.kl), self.threshold).sum()
        kl = outputs.kl if self.per == "dimension" else outputs.kl.sum(axis=1)
        return outputs.average(jnp.maximum(kl, self.threshold)).sum()

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        beta = self.weight(progress)
        return beta * self.penalty(outputs), {
            "kl": outputs.average(outputs.kl).sum(),
            "beta": beta,
            "active_units": active_units(outputs.posterior.mean, outputs.weights),
        }
