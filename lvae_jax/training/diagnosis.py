"""Says in plain words when a run has not learned: it was too short, or its posterior collapsed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lvae_jax.models.config import Training
from lvae_jax.runtime.storage.run_folder import Run
from lvae_jax.runtime.storage.run_log import last_scores

LEAST_NATS = 0.1
FEWEST_STEPS = 100
_EARLIEST_COLLAPSE = 0.2  # of the run: every posterior starts near the prior
_LONGER = "train into a new folder with more --steps, --epochs or --minutes"


def diagnose(
    scores: Mapping[str, Any], step: int, progress: float, training: Training
) -> str | None:
    """What is wrong, if anything, by the validation `scores` at a step."""
    if scores.get("exact_match", 0) > 0.5:  # whatever else they say, it has learned
        return None
    finished = progress >= 1
    if step < max(FEWEST_STEPS, training.warmup_steps):
        return _too_short(scores, step, training) if finished else None
    # Only an autoencoder's validation counts them, and one sentence cannot show a collapse.
    if scores.get("distinct_sentences", 0) < 2 or progress < _EARLIEST_COLLAPSE:
        return None
    # A high KL, or few active units, says nothing either way: a sphere's KL is constant, and
    # narrow posteriors tell sentences apart with means that hardly vary.
    if min(scores["kl"], scores["mutual_information"]) < LEAST_NATS:
        return (
            f"the posterior has collapsed: the latent carries under {LEAST_NATS} nats about its "
            "sentence, so different sentences will decode alike. Lower terms.kl.beta, raise "
            "terms.kl.threshold or train for longer"
        )
    if finished and scores["shuffled_nll"] - scores["nll"] < LEAST_NATS:
        return (
            "the decoder has not learned to use the latent: another sentence's serves it as "
            f"well; {_LONGER}"
        )
    return None


def final_warning(run: Path) -> str | None:
    """The diagnosis of a finished run, from its folder."""
    if not (scores := last_scores(run)):
        return None
    return diagnose(scores, scores["step"], 1.0, Run.read(run).spec.config.training)


def _too_short(scores: Mapping[str, Any], step: int, training: Training) -> str:
    facts = f"it made {step} step{'s' * (step != 1)}"
    if step < training.warmup_steps:
        facts += f" of a warm-up of {training.warmup_steps}"
    if "exact_match" in scores:
        facts += f", and {scores['exact_match']:.0%} of its validation sentences come out exactly"
    return f"the run was too short to have learned much: {facts}; {_LONGER}"
