"""The score to beat: copying the nearest training sentence."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.metrics.text import reconstruction_scores
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner

_QUERIES_AT_ONCE = 256

T = TypeVar("T")


def readable_baseline(known: Sequence[T], unreadable: Mapping[int, object]) -> list[T]:
    """Without the rows that training would leave out too."""
    if len(unreadable) == len(known):
        raise InputError("baseline: it has no row that the model can read, but those being scored")
    if unreadable:
        log.info(
            f"{len(unreadable):,} of {len(known):,} rows are left out of the baseline, since the "
            "model cannot read them whole"
        )
    return [x for row, x in enumerate(known) if row not in unreadable]


def baseline_scores(
    runner: AutoencoderRunner, texts: Sequence[str], known: Sequence[str]
) -> dict[str, float]:
    """Answers each text with the known sentence whose pooled features are nearest.

    They are not whitened, which would make the baseline weaker and so flatter the model.
    """
    known = readable_baseline(known, runner.spec.unreadable(known))
    tokens = [runner.spec.tokenize(sentences, "encoder") for sentences in (texts, known)]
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
