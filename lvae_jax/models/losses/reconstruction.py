"""The reconstruction term."""

import dataclasses

from jaxtyping import Array, Float

from lvae_jax.models.losses.term import Logs, Outputs, Term


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reconstruction(Term):
    """-log p(x|z) under teacher forcing: summed over tokens, averaged over sentences."""

    kind = "reconstruction"

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        nll = outputs.average(outputs.nll)
        return nll, {"nll": nll, "nll_per_token": nll / outputs.average(outputs.tokens)}
