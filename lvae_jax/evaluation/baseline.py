"""The score to beat: copying the nearest training sentence."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.metrics.text import reconstruction_scores
from lvae_jax.model.runner import Runner

_QUERIES_AT_ONCE = 256


def baseline_scores(runner: Runner, texts: Sequence[str], known: Sequence[str]) -> dict[str, float]:
    """Answers each text with the known sentence whose pooled features are nearest.

    They are not whitened, which would make the baseline weaker and so flatter the model.
    """
    tokens = [runner.blueprint.tokenize(sentences, "encoder") for sentences in (texts, known)]
    runner.blueprint.report_cut({"encoder": tokens[1]})
    copies = [known[index] for index in nearest(*map(runner.pooled, tokens))]
    return {f"baseline_{name}": x for name, x in reconstruction_scores(copies, texts).items()}


def nearest(
    queries: Float[np.ndarray, "queries features"], known: Float[np.ndarray, "known features"]
) -> Int[np.ndarray, " queries"]:
    """By cosine, after the mean of `known` is taken from both."""
    centre = known.mean(axis=0)
    directions = known - centre
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-12)
    blocks = np.split(queries - centre, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE))
    return np.concatenate([(block @ directions.T).argmax(axis=1) for block in blocks])
