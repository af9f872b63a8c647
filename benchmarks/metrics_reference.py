"""The eight disentanglement scores, computed with scikit-learn and SciPy.

It shares no code with `lvae_jax.metrics`, and is its baseline for speed and its oracle in tests.
Sizes and estimators are disentanglement_lib's. The first two thirds of the rows train.
"""

import numpy as np
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

Part = tuple[np.ndarray, np.ndarray]
"""Codes and factors."""

VOTES, GROUP, BINS = (10_000, 5_000), 64, 20


def all_scores(codes: np.ndarray, factors: np.ndarray, jobs: int = 1) -> dict[str, float]:
    cut, random = len(codes) * 2 // 3, np.random.default_rng(0)
    parts = (codes[:cut], factors[:cut]), (codes[cut:], factors[cut:])
    return {
        "z_diff": z_diff(*parts, random),
        "z_min_var": z_min_var(*parts, random),
        **information_scores(codes, factors),
        "explicitness": explicitness(*parts),
        **dci(*parts, jobs),
    }


def z_diff(train: Part, test: Part, random: np.random.Generator) -> float:
    def votes(codes: np.ndarray, factors: np.ndarray, count: int) -> Part:
        orders = np.argsort(factors, axis=0).T
        ordered = np.sort(factors, axis=0).T
        starts, ends = (
            [np.searchsorted(x, x, side) for x in ordered] for side in ("left", "right")
        )
        fixed, means = random.integers(factors.shape[1], size=count), []
        for k in fixed:
            one = random.integers(len(codes), size=GROUP)
            start, size = starts[k][one], ends[k][one] - starts[k][one]
            other = start + (one - start + random.integers(1, np.maximum(size, 2))) % size
            means.append(abs(codes[orders[k][one]] - codes[orders[k][other]]).mean(axis=0))
        return np.array(means), fixed

    model = LogisticRegression(max_iter=1000).fit(*votes(*train, VOTES[0]))
    return model.score(*votes(*test, VOTES[1]))


def z_min_var(train: Part, test: Part, random: np.random.Generator) -> float:
    variance = train[0].var(axis=0)
    if not (active := np.sqrt(variance) >= 0.05).any():
        return 0.0

    def votes(codes: np.ndarray, factors: np.ndarray, count: int) -> np.ndarray:
        rows = [{value: np.flatnonzero(x == value) for value in set(x)} for x in factors.T]
        table = np.zeros((factors.shape[1], active.sum()))
        for k in random.integers(factors.shape[1], size=count):
            group = random.choice(rows[k][factors[random.integers(len(codes)), k]], GROUP)
            table[k, (codes[group].var(axis=0)[active] / variance[active]).argmin()] += 1
        return table

    majority = votes(*train, VOTES[0]).argmax(axis=0)
    return votes(*test, VOTES[1])[majority, np.arange(len(majority))].sum() / VOTES[1]


def information_scores(codes: np.ndarray, factors: np.ndarray) -> dict[str, float]:
    binned = [np.digitize(x, np.histogram(x, BINS)[1][:-1]) for x in codes.T]
    shared = np.array([[mutual_info_score(factor, x) for factor in factors.T] for x in binned])
    ordered = np.sort(shared, axis=0)
    entropies = [entropy(np.unique(x, return_counts=True)[1]) for x in factors.T]
    modular = [
        1 - ((row**2).sum() - row.max() ** 2) / (row.max() ** 2 * (len(row) - 1))
        if row.any()
        else 0
        for row in shared
    ]
    return {"mig": np.mean((ordered[-1] - ordered[-2]) / entropies), "modularity": np.mean(modular)}


def explicitness(train: Part, test: Part) -> float:
    scale, areas = StandardScaler().fit(train[0]).transform, []
    for known, wanted in zip(train[1].T, test[1].T, strict=True):
        model = LogisticRegression(max_iter=1000).fit(scale(train[0]), known)
        chances = model.predict_proba(scale(test[0]))
        areas.append(roc_auc_score(wanted[:, None] == model.classes_, chances))
    return np.mean(areas)


def dci(train: Part, test: Part, jobs: int = 1) -> dict[str, float]:
    from sklearn.utils.parallel import Parallel, delayed

    fit = (delayed(GradientBoostingClassifier(random_state=0).fit)(train[0], y) for y in train[1].T)
    models = Parallel(jobs)(fit)
    importance = np.array([model.feature_importances_ for model in models])

    def concentration(rows: np.ndarray) -> float:
        each = 1 - entropy(rows + 1e-11, base=rows.shape[1], axis=1)
        return np.average(each, weights=rows.sum(axis=1))

    accuracies = [model.score(test[0], y) for model, y in zip(models, test[1].T, strict=True)]
    return {
        "disentanglement": concentration(importance.T),
        "completeness": concentration(importance),
        "informativeness": np.mean(accuracies),
    }
