"""Reconstruction terms: of the sentence, and of the states that a bottleneck quantises."""

import dataclasses

from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.term import Logs, Outputs, Term


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reconstruction(Term):
    """-log p(x|z) under teacher forcing: summed over tokens, averaged over sentences."""

    kind = "reconstruction"

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        nll = outputs.average(outputs.nll)
        return nll, {"nll": nll, "nll_per_token": nll / outputs.average(outputs.tokens)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class QuantizationLoss(Term):
    """weight * mean_b sum_t mean_d (state - code)^2: summed over tokens, as the nll is."""

    weight: float = bounded(1.0, least=0)

    def _weighed(self, gaps: Float[Array, " batch"], outputs: Outputs) -> tuple[Array, Logs]:
        gap = outputs.average(gaps)
        return self.weight * gap, {self.kind: gap}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Commitment(QuantizationLoss):
    """Pulls the states towards their codes (van den Oord et al. 2017)."""

    kind = "commitment"

    weight: float = bounded(0.25, least=0)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        return self._weighed(outputs.gaps.of_states, outputs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rebuilding(QuantizationLoss):
    """Pulls the codes, or the expanded vector, towards the states."""

    kind = "rebuilding"

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        return self._weighed(outputs.gaps.of_codes, outputs)
