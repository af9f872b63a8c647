"""The penalty that keeps an adversarial autoencoder's posteriors wide."""

import dataclasses
from typing import ClassVar

from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.term import Logs, Outputs, Term


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sharpness(Term):
    """sum_d |log variance| (Rubenstein et al. 2018)."""

    kind = "sharpness"
    needs_posterior: ClassVar[bool] = True

    weight: float = bounded(0.01, least=0)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        total = outputs.average(abs(outputs.posterior.log_variance).sum(axis=1))
        return self.weight * total, {self.kind: total}
