"""How much each dimension is used."""

import numpy as np

from lvae_jax.metrics.latent import ACTIVE_VARIANCE
from lvae_jax.probes.suite.case import Case, Finding


def dimensions(case: Case) -> Finding:
    variance = case.codes.var(axis=0, dtype=np.float64)
    kl = None if case.encoded.kl is None else case.encoded.kl.mean(axis=0).tolist()
    active = int((variance >= ACTIVE_VARIANCE).sum())
    notes = [
        f"{active} of {len(variance)} dimensions have a variance of at least {ACTIVE_VARIANCE}."
    ]
    if kl is None:
        notes.append("This codec has no posterior, so no KL.")
    return Finding(notes=notes, details={"variance": variance.tolist(), "kl": kl})
