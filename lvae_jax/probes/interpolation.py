"""The sentences on the way from one sentence to another."""

import dataclasses
import itertools

import numpy as np

from lvae_jax.base.errors import unknown
from lvae_jax.base.settings import checked_count
from lvae_jax.metrics.word_movers import WordVectors, word_movers_distance
from lvae_jax.model.codec import Codec
from lvae_jax.probes.paths import PATHS

MOST_STEPS = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Interpolation:
    sentences: list[str]
    """The decoded path, ends included."""
    distinct: int
    smoothness: float | None
    """Word mover's distance between the ends over its sum along the path: 1 means no detour.
    None if the content words never change, a sentence has none, or there are no word vectors."""
    largest_step: float | None
    """The largest step's share of that sum. A single jump has smoothness 1, but also 1 here."""


def interpolate(
    model: Codec,
    first: str,
    second: str,
    *,
    steps: int = 11,
    path: str = "linear",
    word_vectors: WordVectors | None = None,
) -> Interpolation:
    """Decodes `steps` points on a `linear` or `spherical` path between two sentences' vectors.

    Distances use `word_vectors`, or else the model's method of that name if it has one.
    """
    steps = checked_count("steps", steps, 2, MOST_STEPS)
    if path not in PATHS:
        raise unknown("path", path, PATHS)
    start, end = np.asarray(model.encode([first, second]))
    sentences = list(model.decode(PATHS[path](start, end, steps)))
    smoothness = largest_step = None
    if vectors := word_vectors or getattr(model, "word_vectors", None):
        turns = [sentence for sentence, _ in itertools.groupby(sentences)]
        moves = [word_movers_distance(a, b, vectors) for a, b in itertools.pairwise(turns)]
        if sum(moves) > 0:  # false for NaN too
            smoothness = min(word_movers_distance(turns[0], turns[-1], vectors) / sum(moves), 1.0)
            largest_step = max(moves) / sum(moves)
    return Interpolation(
        sentences=sentences,
        distinct=len(set(sentences)),
        smoothness=smoothness,
        largest_step=largest_step,
    )
