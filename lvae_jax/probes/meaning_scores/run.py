"""`lvae_jax.probes.meaning`."""

import dataclasses
import functools
import time
from collections.abc import Callable, Iterable
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.notices import log
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.data.sources import Data, stream_examples
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.probes.code_subject import subject_of
from lvae_jax.probes.meaning_scores import scores
from lvae_jax.probes.meaning_scores.cases import read_cases
from lvae_jax.probes.meaning_scores.judges import Judges
from lvae_jax.probes.meaning_scores.samples import can_sample, samples
from lvae_jax.probes.meaning_scores.trial import MeaningScore, Trial
from lvae_jax.runtime.codec import Codec

SCORES = ("similarity", "exact", "midpoints", "analogies", "forms", "noise", "samples")
JUDGED = ("midpoints", "noise", "samples")
_MOST_CASES = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Meaning:
    """What `meaning` found."""

    split: str
    scores: dict[str, MeaningScore]
    judges: dict[str, str]
    """Their names, if a score needed them."""
    refused: dict[str, str]
    """The sentences that the codec would not encode, each with its reason."""
    notes: list[str]
    """What a reader of these scores should know, such as a judge that is inside the model."""

    def figures(self) -> dict[str, float]:
        """Every number, under names such as `exact` and `exact/news`."""
        figures: dict[str, float] = {}
        for name, score in self.scores.items():
            figures |= {name: score.value} | {f"{name}/{k}": x for k, x in score.parts.items()}
        return figures

    def to_json(self) -> dict[str, Any]:
        """What `lvae meaning --json` prints: each score under its name, then the other fields."""
        fields = dataclasses.asdict(self)
        return {**fields.pop("scores"), **fields}


def meaning(
    model: Codec,
    *,
    split: str = "validation",
    only: str | Iterable[str] | None = None,
    limit: int | None = None,
    training_data: Data | None = None,
    column: str | None = None,
    judges: Judges | None = None,
    seed: int = 0,
) -> Meaning:
    """Scores whether a codec's vectors carry meaning and give their sentences back.

    Args:
        model: Any codec. A sentence on which its `encode` raises a `ValueError` or a
            `LookupError` is refused, and the cases that need that sentence fail.
        split: The half of the cases, `validation` or `test`. Tune on the first only.
        only: Some of similarity, exact, midpoints, analogies, forms, noise and samples. The
            default is all of them, with samples only if the codec has `sample(n)`.
        limit: At most this many cases of each kind, for a quick look.
        training_data: If given, a sample that is one of these sentences fails.
        column: The text column of `training_data`.
        judges: The models that judge midpoints, noise and samples. The default ones, gpt2 and
            all-mpnet-base-v2, are downloaded on first use.
        seed: Decides the noise and the samples.

    Returns:
        The scores, each with all of its decoded examples.

    Example:
        `meaning(model, only=["exact", "analogies"]).figures()["exact/news"]`
    """
    trial = Trial(
        subject=subject_of(model),
        split=split,
        cases=read_cases(split),
        judges=judges or Judges(),
        limit=None if limit is None else checked_count("limit", limit, 1, _MOST_CASES),
        seed=checked_seed(seed),
    )
    names, training_texts = _chosen(only, model), None
    if training_data is not None:
        if "samples" not in names:
            raise InputError("training data applies to the score of samples, which is not run")
        training_texts = (x.text for x in stream_examples(training_data, "train", column))
    elif column is not None:
        raise InputError("column applies to training data, and none is given")
    measures: dict[str, Callable[[Trial], MeaningScore]] = {
        "similarity": scores.similarity,
        "exact": scores.exact,
        "midpoints": scores.midpoints,
        "analogies": scores.analogies,
        "forms": scores.forms,
        "noise": scores.noise,
        "samples": functools.partial(samples, training_texts=training_texts),
    }
    use_compilation_cache()
    found = {}
    for name in names:
        began = time.monotonic()
        found[name] = measures[name](trial)
        log.info(f"{name} took {time.monotonic() - began:.0f} s")
    is_judged = any(name in JUDGED for name in names)
    notes = [
        f"The judge {judge} is also a backbone of this model, which may flatter the judged scores."
        for judge in (trial.judges.inside(model) if is_judged else ())
    ]
    if trial.refused:
        notes.append(
            f"The model refused {len(trial.refused):,} of the sentences, and their cases count as "
            f"failed. The first reason was: {next(iter(trial.refused.values()))}"
        )
    if "samples" in names and training_data is None:
        notes.append("No training data was given, so a sample that copies it is not found out.")
    return Meaning(
        split=split,
        scores=found,
        judges=trial.judges.names if is_judged else {},
        refused=trial.refused,
        notes=notes,
    )


def _chosen(only: str | Iterable[str] | None, model: Codec) -> list[str]:
    if only is None:
        return [name for name in SCORES if name != "samples" or can_sample(model)]
    asked = [x.strip() for x in (only if isinstance(only, str) else ",".join(only)).split(",")]
    for name in asked:
        if name not in SCORES:
            raise unknown("score", name, SCORES)
    if "samples" in asked and not can_sample(model):
        raise InputError("the score of samples needs a model that has the method sample")
    return [name for name in SCORES if name in asked]
