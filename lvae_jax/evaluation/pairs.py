"""Scores of a sentence encoder or a cross-encoder on pairs and triplets."""

from collections.abc import Sequence

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.data.pairs import NEEDS, Group, groups_for
from lvae_jax.model.pair_models import PairModel, SentenceEncoder

MAIN_SCORE = {"regression": "spearman", "classification": "accuracy", "triplet": "triplet_accuracy"}


def evaluate_pairs(model: PairModel, examples: Sequence[Example], name: str) -> dict[str, float]:
    """Every score that both the model and the data allow."""
    possible = list(NEEDS) if isinstance(model, SentenceEncoder) else []
    possible = possible or ["classification" if model.labels else "regression"]
    possible = [x for x in possible if model.labels or x != "classification"]
    scores: dict[str, float] = {}
    for objective in possible:
        if groups := complete_groups(objective, examples, name):
            scores |= scores_of(model, objective, groups)
    if not scores:
        raise InputError(f"{name}: to score this model it needs {NEEDS[possible[0]]}")
    return {"examples": len(examples), **scores}


def complete_groups(objective: str, examples: Sequence[Example], name: str) -> list[Group]:
    """None if no example suits the objective. If some do, all must."""
    groups = groups_for(objective, examples)
    if None in groups and any(groups):
        raise InputError(f"{name}: example {groups.index(None) + 1:,} needs {NEEDS[objective]}")
    return [group for group in groups if group]


def scores_of(model: PairModel, objective: str, groups: Sequence[Group]) -> dict[str, float]:
    first, second, *third = zip(*(group.sentences for group in groups), strict=True)
    targets = [group.target for group in groups]
    if objective == "regression":
        return _correlations(model.similarity(first, second), np.array(targets))
    if objective == "classification":
        chosen = model.classify(first, second).argmax(axis=1)
        return {"accuracy": float(np.mean(np.array(model.labels)[chosen] == targets))}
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
