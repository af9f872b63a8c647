"""How well classes of codes come apart, always scored on rows that were held out."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.metrics.score import Score, bootstrap
from lvae_jax.probes.subject import Codes

FOLDS, NEIGHBOURS = 3, 5
MEASURES = ("accuracy", "precision", "recall", "f1")

Classes = Int[np.ndarray, " rows"]
Folds = list[tuple[np.ndarray, np.ndarray]]


def separation(
    codes: Codes, noise: Codes, classes: Classes, random: np.random.Generator
) -> dict[str, Score]:
    """The scores of three classifiers and of cones. Each class has as many rows as another."""
    from sklearn.model_selection import StratifiedKFold

    folds = list(StratifiedKFold(FOLDS).split(codes, classes))  # the rows come shuffled
    scores, chance = {}, {"chance": 1 / (classes.max() + 1)}
    for name, classifier in _classifiers().items():
        said, of_noise = (_predicted(classifier, x, classes, folds) for x in (codes, noise))
        drawn = bootstrap(macro, random, classes, said)
        for measure, values, value in zip(MEASURES, drawn.T, macro(classes, of_noise), strict=True):
            scores[f"{name}_{measure}"] = Score.of(values, value, controls=chance)
    cosines, of_noise = (cone_cosines(x, classes, folds) for x in (codes, noise))
    drawn = bootstrap(cones, random, cosines, classes)
    auc, angle = cones(of_noise, classes)
    scores["cone_auc"] = Score.of(drawn[:, 0], auc)
    scores["cone_angle"] = Score.of(drawn[:, 1], angle, (0, 180))
    return scores


def macro(truth: Classes, said: Classes) -> tuple[float, ...]:
    """Accuracy, and precision, recall and F1 averaged over the classes."""
    size = max(truth.max(), said.max()) + 1
    hits, wanted, given = (
        np.bincount(x, minlength=size) for x in (said[said == truth], truth, said)
    )
    seen = wanted + given > 0
    parts = [(hits, given), (hits, wanted), (2 * hits, wanted + given)]
    return hits.sum() / len(truth), *((a / np.maximum(b, 1))[seen].mean() for a, b in parts)


def cone_cosines(codes: Codes, classes: Classes, folds: Folds) -> Float[np.ndarray, "rows classes"]:
    """Of each row with each cone's axis: the mean direction of the class's other rows."""
    directions, cosines = _unit(codes.astype(np.float64)), np.zeros((len(codes), classes.max() + 1))
    for train, test in folds:
        axes = _unit(np.eye(cosines.shape[1])[classes[train]].T @ directions[train])
        cosines[test] = directions[test] @ axes.T
    return cosines.clip(-1, 1)


def cones(cosines: Float[np.ndarray, "rows classes"], classes: Classes) -> tuple[float, float]:
    """How often a member lies nearer its axis than an outsider, and its mean angle in degrees."""
    from scipy.stats import rankdata

    member = np.eye(cosines.shape[1], dtype=bool)[classes]
    inside = member.sum(axis=0)
    wins = (rankdata(cosines.round(9), axis=0) * member).sum(axis=0) - inside * (inside + 1) / 2
    pairs = inside * (len(classes) - inside)
    auc = (wins[pairs > 0] / pairs[pairs > 0]).mean() if pairs.any() else 0.5
    return float(auc), float(np.degrees(np.arccos(cosines[member])).mean())


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _classifiers() -> dict[str, Callable[[], Any]]:
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    return {
        "knn": lambda: KNeighborsClassifier(NEIGHBOURS),
        "bayes": GaussianNB,
        "svm": lambda: make_pipeline(StandardScaler(), LinearSVC(C=0.1, random_state=0)),
    }


def _predicted(
    classifier: Callable[[], Any], codes: Codes, classes: Classes, folds: Folds
) -> Classes:
    said, wide = np.zeros_like(classes), codes.astype(np.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # codes that never vary divide by zero, and name one class
        for train, test in folds:
            said[test] = classifier().fit(wide[train], classes[train]).predict(wide[test])
    return said
