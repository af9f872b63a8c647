"""Questions asked of any `Codec`."""

from lvae_jax.probes.code_activations import CodeMeaning, code_meanings
from lvae_jax.probes.meaning_scores.judges import Judges
from lvae_jax.probes.meaning_scores.scores import Meaning, MeaningScore, meaning
from lvae_jax.probes.text import (
    Arithmetic,
    Interpolation,
    Traversal,
    arithmetic,
    interpolate,
    traverse,
)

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
