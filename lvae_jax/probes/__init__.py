"""Questions asked of any `Codec`."""

from lvae_jax.probes.interpolation import Interpolation, interpolate
from lvae_jax.probes.meaning_scores.judges import Judges
from lvae_jax.probes.meaning_scores.run import Meaning, meaning
from lvae_jax.probes.meaning_scores.trial import MeaningScore
from lvae_jax.probes.meanings import CodeMeaning, code_meanings
from lvae_jax.probes.sums import Arithmetic, arithmetic
from lvae_jax.probes.traversal import Traversal, traverse

__all__ = [
    "Arithmetic",
    "CodeMeaning",
    "Interpolation",
    "Judges",
    "Meaning",
    "MeaningScore",
    "Traversal",
    "arithmetic",
    "code_meanings",
    "interpolate",
    "meaning",
    "traverse",
]
