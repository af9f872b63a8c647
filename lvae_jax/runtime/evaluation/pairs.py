"""Scores of a sentence encoder or a cross-encoder on pairs and triplets."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.cleaning import plain_number
from lvae_jax.data.example import Example
from lvae_jax.data.pairs import NEEDS, Group, groups_for
from lvae_jax.runtime.pair_models import PairModel, SentenceEncoder

MAIN_SCORE = {"regression": "spearman", "classification": "accuracy", "triplet": "triplet_accuracy"}


def evaluate_pairs(model: PairModel, examples: Sequence[Example], name: str) -> dict[str, float]:
    """Every score that both the model and the data allow."""
    possible = list(NEEDS) if isinstance(model, SentenceEncoder) else []
    possible = possible or ["classification" if model.labels else "regression"]
    possible = [x for x in possible if model.labels or x != "classification"]
    scores: dict[str, float] = {}
    obstacles = []
    for objective in possible:
        if groups := complete_groups(objective, examples, name):
            if obstacle := _obstacle(model, objective, groups):
                obstacles.append(f"{name}: {obstacle}, so there is no {MAIN_SCORE[objective]}")
            else:
                scores |= scores_of(model, objective, groups)
    if not scores:
        needs = f"{name}: to score this model it needs {NEEDS[possible[0]]}"
        raise InputError(obstacles[0] if obstacles else needs)
    for obstacle in obstacles:
        log.warning(obstacle)
    return {"examples": len(examples), **scores}


def _obstacle(model: PairModel, objective: str, groups: Sequence[Group]) -> str | None:
    """Why a score would say nothing of the model."""
    targets = {group.target for group in groups}
    if objective == "regression" and len(targets) < 2:
        return "the pairs that are scored all have the same score"
    if objective == "classification" and (strange := _plain(targets) - _plain(model.labels)):
        known = textwrap.shorten(", ".join(model.labels), 100)
        return f"the label {min(strange)!r} is not among the model's ({known})"
    return None


def _plain(labels: Iterable[str]) -> set[str]:
    return set(map(plain_number, labels))


def complete_groups(objective: str, examples: Sequence[Example], name: str) -> list[Group]:
    """None if no example suits the objective. If some do, all must."""
    groups = groups_for(objective, examples)
    if None in groups and any(groups):
        row = groups.index(None)
        place = f"{origin}:" if (origin := examples[row].origin) else f"{name}: example {row + 1:,}"
        raise InputError(f"{place} needs {NEEDS[objective]}")
    return [group for group in groups if group]


def scores_of(model: PairModel, objective: str, groups: Sequence[Group]) -> dict[str, float]:
    first, second, *third = zip(*(group.sentences for group in groups), strict=True)
    targets = [group.target for group in groups]
    if objective == "regression":
        return _correlations(model.similarity(first, second), np.array(targets))
    if objective == "classification":
        chosen = model.classify(first, second).argmax(axis=1)
        said = [plain_number(model.labels[number]) for number in chosen]
        return {"accuracy": float(np.mean(np.array(said) == [*map(plain_number, targets)]))}
    near, far = np.split(model.similarity(first + first, second + third[0]), 2)
    return {"triplet_accuracy": float(np.mean(near > far))}


def _correlations(found: np.ndarray, judged: np.ndarray) -> dict[str, float]:
    """0 where either side does not vary."""
    from scipy import stats

    if np.ptp(found) == 0 or np.ptp(judged) == 0:
        return {"spearman": 0.0, "pearson": 0.0}
    return {
        "spearman": float(stats.spearmanr(found, judged).statistic),
        "pearson": float(stats.pearsonr(found.astype(np.float64), judged).statistic),
    }
