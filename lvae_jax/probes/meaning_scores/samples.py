"""The score of sentences that a codec draws from its prior."""

import inspect
from collections.abc import Iterable
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.data.splits import wording
from lvae_jax.probes.meaning_scores.criteria import are_grammatical
from lvae_jax.probes.meaning_scores.scores import means
from lvae_jax.probes.meaning_scores.trial import MeaningScore, Trial

SAMPLES = 100


def can_sample(codec: object) -> bool:
    return callable(getattr(codec, "sample", None))


def samples(trial: Trial, training_texts: Iterable[str] | None) -> MeaningScore:
    """Samples that are grammatical, repeat no earlier one and are not among `training_texts`."""
    codec: Any = trial.subject.codec
    count = min(trial.limit or SAMPLES, SAMPLES)
    seed = {"seed": trial.seed} if "seed" in inspect.signature(codec.sample).parameters else {}
    said = list(codec.sample(count, **seed))
    if len(said) != count or not all(isinstance(text, str) for text in said):
        raise InputError(f"sample must give as many strings as it is asked for, here {count}")
    keys = [wording(text) for text in said]
    checks = {
        "grammatical": are_grammatical(said, trial.judges),
        "distinct": [keys.index(key) == row for row, key in enumerate(keys)],
    }
    if training_texts is not None:
        copied = set(keys).intersection(map(wording, training_texts))
        checks["new"] = [key not in copied for key in keys]
    examples = []
    for row, sentence in enumerate(said):
        own = {name: values[row] for name, values in checks.items()}
        examples.append({"inputs": [], "sentence": sentence, "passed": all(own.values()), **own})
    parts = means(examples, ["passed", *checks])
    return MeaningScore(value=parts.pop("passed"), parts=parts, examples=examples)
