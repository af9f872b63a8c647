"""The sentences on the way from one sentence to another."""

import dataclasses
import itertools

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import unknown
from lvae_jax.base.files import PathLike
from lvae_jax.base.settings import checked_count
from lvae_jax.metrics.word_movers import WordVectors, word_movers_distance
from lvae_jax.probes.code_subject import subject_of
from lvae_jax.probes.language_models import LanguageModel, opened
from lvae_jax.runtime.codec import Codec

MOST_STEPS = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Interpolation:
    sentences: list[str]
    """The decoded path, ends included."""
    positions: list[float]
    """Of each of them, from 0 to 1."""
    distinct: int
    smoothness: float | None
    """Word mover's distance between the ends over its sum along the path: 1 means no detour.
    None if the content words never change, a sentence has none, or there are no word vectors."""
    largest_step: float | None
    """The largest step's share of that sum. A single jump has smoothness 1, but also 1 here."""
    quality: float | None = None
    """The inner sentences' mean loss under a language model, in nats a token: lower is better."""
    quality_of_ends: float | None = None


def interpolate(
    model: Codec,
    first: str,
    second: str,
    *,
    steps: int = 11,
    path: str | None = None,
    word_vectors: WordVectors | None = None,
    language_model: PathLike | LanguageModel | None = None,
) -> Interpolation:
    """Decodes `steps` points on a `linear` or `spherical` path between two sentences' vectors.

    By default it is `linear`, but in a curved space the `geodesic`.

    Distances use `word_vectors`, or else the model's method of that name if it has one. Quality
    needs a `language_model`: a backbone, or a function from sentences to their losses a token.

    With one code a token, each position takes such a path, or a `stepwise` one from code to code.
    An `aligned` path makes the cheapest edits instead.
    """
    steps = checked_count("steps", steps, 2, MOST_STEPS)
    subject = subject_of(model)
    if path is None:
        path = "geodesic" if "geodesic" in subject.paths else "linear"
    if path not in subject.paths:
        raise unknown("path", path, subject.paths)
    start, end = subject.points([first, second])
    sentences = subject.say(list(subject.paths[path](start, end, steps)))
    losses = None if language_model is None else opened(language_model)(sentences)
    return measured(sentences, word_vectors or getattr(model, "word_vectors", None), losses)


def measured(
    sentences: list[str], vectors: WordVectors | None, losses: Float[np.ndarray, " steps"] | None
) -> Interpolation:
    smoothness = largest_step = None
    if vectors:
        turns = [sentence for sentence, _ in itertools.groupby(sentences)]
        moves = [word_movers_distance(a, b, vectors) for a, b in itertools.pairwise(turns)]
        if sum(moves) > 0:  # false for NaN too
            smoothness = min(word_movers_distance(turns[0], turns[-1], vectors) / sum(moves), 1.0)
            largest_step = max(moves) / sum(moves)
    return Interpolation(
        sentences=sentences,
        positions=np.linspace(0, 1, len(sentences)).tolist(),
        distinct=len(set(sentences)),
        smoothness=smoothness,
        largest_step=largest_step,
        quality=None if losses is None or len(losses) < 3 else float(np.mean(losses[1:-1])),
        quality_of_ends=None if losses is None else float(losses[0] + losses[-1]) / 2,
    )
