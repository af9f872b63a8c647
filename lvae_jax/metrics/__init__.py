"""Scores of plain arrays. The names in `__all__` are public."""

from lvae_jax.metrics.score import Score
from lvae_jax.metrics.suite import (
    all_scores,
    completeness,
    disentanglement,
    explicitness,
    informativeness,
    mig,
    modularity,
    summary,
    z_diff,
    z_min_var,
)
from lvae_jax.metrics.text import bleu1, bracket_scores, span_scores

__all__ = [
    "Score",
    "all_scores",
    "bleu1",
    "bracket_scores",
    "completeness",
    "disentanglement",
    "explicitness",
    "informativeness",
    "mig",
    "modularity",
    "span_scores",
    "summary",
    "z_diff",
    "z_min_var",
]
