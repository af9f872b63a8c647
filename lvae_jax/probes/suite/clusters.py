"""Whether sentences with one label lie together: held-out scores, and maps in a plane."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.metrics.score import Score, bootstrap
from lvae_jax.probes.latent_space import Codes
from lvae_jax.probes.suite.context import (
    CORE_ROLES,
    LabelSpec,
    ProbeContext,
    ProbeResult,
    ProbeSetup,
    UnsupportedProbeError,
    common_values,
    label_columns,
)

MOST_LABELS, MOST_CLASSES, MOST_CONTENTS = 10, 20, 4
LEAST_ROWS, MOST_ROWS, MOST_POINTS = 6, 480, 600


def clusters(context: ProbeContext) -> ProbeResult:
    setup, result = context.setup, ProbeResult()
    if len(setup.texts) < FEWEST_POINTS:
        raise UnsupportedProbeError(f"it needs at least {FEWEST_POINTS} different sentences")
    labelled: dict[str, list[str | None]] = {}
    scored, sizes = [], {}
    for spec in _label_specs(setup):
        values = spec.values(setup)
        counts = Counter(values)
        most = MOST_CONTENTS if spec.is_role else MOST_CLASSES
        names = list(dict.fromkeys(spec.wanted)) or common_values(values, most, LEAST_ROWS)
        if rare := [name for name in names if counts[name] < LEAST_ROWS]:
            result.notes.append(f"{spec.name}: too few sentences have {', '.join(rare)}.")
        if len(names := [name for name in names if name not in rare]) < 2:
            result.notes.append(
                f"{spec.name} is left out: no two values have {LEAST_ROWS} sentences."
            )
            continue
        each = max(min(MOST_ROWS // len(names), *(counts[name] for name in names)), LEAST_ROWS)
        members = [[row for row, x in enumerate(values) if x == name][:each] for name in names]
        rows, classes = np.transpose(members).ravel(), np.tile(np.arange(len(names)), each)
        found = separation_scores(
            context.codes[rows], context.noise[rows], classes, setup.random(spec.name)
        )
        result.scores |= {f"{spec.name}/{measure}": score for measure, score in found.items()}
        labelled[spec.name] = [value if value in names else None for value in values]
        sizes[spec.name] = {
            "classes": {name: counts[name] for name in names},
            "used_of_each": each,
        }
        scored.append(rows)
    if not scored:
        result.notes.append("No scores: they need a label column or roles.")
    result.details = {"labels": sizes, "map": _map_details(context, scored, labelled)}
    return result


def _label_specs(setup: ProbeSetup) -> list[LabelSpec]:
    if setup.labels:
        return [LabelSpec.parse(text, setup, "label") for text in setup.labels]
    columns, roles = label_columns(setup.examples), setup.contents.roles
    core = [role for role in CORE_ROLES if role in roles] or roles[: len(CORE_ROLES)]
    return [LabelSpec(name, False) for name in columns[:MOST_LABELS]] + [
        LabelSpec(r, True) for r in core
    ]


def _map_details(
    context: ProbeContext, scored: list[np.ndarray], labelled: dict[str, list[str | None]]
) -> dict[str, Any]:
    """The map shows an even share of each label's balanced rows, and then any other rows."""
    first = [row for rows in scored for row in rows[: MOST_POINTS // len(scored)].tolist()]
    rows = list(dict.fromkeys([*first, *range(len(context.codes))]))[:MOST_POINTS]
    codes, seed = context.codes[rows], context.setup.seed
    return {
        "sentences": [context.setup.texts[row] for row in rows],
        "labels": {name: [values[row] for row in rows] for name, values in labelled.items()},
        "points": {
            name: project_to_plane(name, codes, seed).tolist() for name in context.setup.maps
        },
    }


FOLDS, NEIGHBOURS = 3, 5
MEASURES = ("accuracy", "precision", "recall", "f1")

Classes = Int[np.ndarray, " rows"]
Folds = list[tuple[np.ndarray, np.ndarray]]


def separation_scores(
    codes: Codes, noise: Codes, classes: Classes, random: np.random.Generator
) -> dict[str, Score]:
    """The scores of three classifiers and of cones. Each class has as many rows as another."""
    from sklearn.model_selection import StratifiedKFold

    folds = list(StratifiedKFold(FOLDS).split(codes, classes))  # the rows come shuffled
    scores, chance = {}, {"chance": 1 / (classes.max() + 1)}
    for name, classifier in _classifiers().items():
        predicted, of_noise = (
            _cross_validated_predictions(classifier, x, classes, folds) for x in (codes, noise)
        )
        drawn = bootstrap(macro_scores, random, classes, predicted)
        for measure, values, value in zip(
            MEASURES, drawn.T, macro_scores(classes, of_noise), strict=True
        ):
            scores[f"{name}_{measure}"] = Score.of(values, value, controls=chance)
    cosines, of_noise = (cone_cosines(x, classes, folds) for x in (codes, noise))
    drawn = bootstrap(cone_scores, random, cosines, classes)
    auc, angle = cone_scores(of_noise, classes)
    scores["cone_auc"] = Score.of(drawn[:, 0], auc)
    scores["cone_angle"] = Score.of(drawn[:, 1], angle, (0, 180))
    return scores


def macro_scores(truth: Classes, predicted: Classes) -> tuple[float, ...]:
    """Accuracy, and precision, recall and F1 averaged over the classes."""
    size = max(truth.max(), predicted.max()) + 1
    hits, wanted, given = (
        np.bincount(x, minlength=size) for x in (predicted[predicted == truth], truth, predicted)
    )
    seen = wanted + given > 0
    parts = [(hits, given), (hits, wanted), (2 * hits, wanted + given)]
    return hits.sum() / len(truth), *((a / np.maximum(b, 1))[seen].mean() for a, b in parts)


def cone_cosines(codes: Codes, classes: Classes, folds: Folds) -> Float[np.ndarray, "rows classes"]:
    """Each row's cosine with each class's axis, which is the mean direction in the other folds."""
    directions = normalize_rows(codes.astype(np.float64))
    cosines = np.zeros((len(codes), classes.max() + 1))
    for train, test in folds:
        axes = normalize_rows(np.eye(cosines.shape[1])[classes[train]].T @ directions[train])
        cosines[test] = directions[test] @ axes.T
    return cosines.clip(-1, 1)


def cone_scores(
    cosines: Float[np.ndarray, "rows classes"], classes: Classes
) -> tuple[float, float]:
    """How often a member lies nearer its axis than an outsider, and its mean angle in degrees."""
    from scipy.stats import rankdata

    member = np.eye(cosines.shape[1], dtype=bool)[classes]
    inside = member.sum(axis=0)
    wins = (rankdata(cosines.round(9), axis=0) * member).sum(axis=0) - inside * (inside + 1) / 2
    pairs = inside * (len(classes) - inside)
    auc = (wins[pairs > 0] / pairs[pairs > 0]).mean() if pairs.any() else 0.5
    return float(auc), float(np.degrees(np.arccos(cosines[member])).mean())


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


def _cross_validated_predictions(
    classifier: Callable[[], Any], codes: Codes, classes: Classes, folds: Folds
) -> Classes:
    predicted, wide = np.zeros_like(classes), codes.astype(np.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # codes that never vary divide by zero, and name one class
        for train, test in folds:
            predicted[test] = classifier().fit(wide[train], classes[train]).predict(wide[test])
    return predicted


FEWEST_POINTS = 5

PlanePoints = Float[np.ndarray, "rows 2"]


def pca(codes: Codes, seed: int) -> PlanePoints:
    from sklearn.decomposition import PCA

    return np.asarray(PCA(2, svd_solver="full").fit_transform(codes))


def tsne(codes: Codes, seed: int) -> PlanePoints:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(codes) - 1) / 3)
    return np.asarray(TSNE(perplexity=perplexity, random_state=seed).fit_transform(codes))


UMAP_NEIGHBOURS, LEAST_DISTANCE = 15, 0.1
_EPOCHS, _NEGATIVES, _LARGEST_MOVE, _EXTENT = 500, 5, 4.0, 10.0

NeighbourGraph = Float[np.ndarray, "rows rows"]


def umap(codes: Float[np.ndarray, "rows latent"], seed: int) -> PlanePoints:
    """UMAP (McInnes et al. 2018) for a few hundred points, with exact neighbours.

    The umap-learn package spends over two minutes compiling itself on its first use on two cores.
    """
    graph, random, (a, b) = neighbour_graph(codes), np.random.default_rng(seed), umap_curve()
    points = _spectral_layout(graph) + random.normal(0, 1e-2, (len(graph), 2))
    heads, tails = np.nonzero(graph)
    chances = graph[heads, tails] / graph.max()

    def moves(rows: np.ndarray, others: np.ndarray, attract: bool) -> np.ndarray:
        offsets = points[rows] - points[others]
        squares = np.maximum((offsets**2).sum(axis=1, keepdims=True), 1e-12)
        power = a * squares**b
        force = -power / squares if attract else 1 / (1e-3 + squares)
        each = np.clip(2 * b * force / (1 + power) * offsets, -_LARGEST_MOVE, _LARGEST_MOVE)
        return np.transpose([np.bincount(rows, axis, len(points)) for axis in each.T])

    # All of an epoch's edges pull at once, not in turn, so the steps start smaller than usual.
    for rate in np.linspace(0.25, 0, _EPOCHS, endpoint=False):
        drawn = random.random(len(chances)) < chances
        repelled = np.repeat(heads[drawn], _NEGATIVES)
        pushes = moves(repelled, random.integers(len(points), size=len(repelled)), False)
        points += rate * (2 * moves(heads[drawn], tails[drawn], True) + pushes)
    return points


def neighbour_graph(codes: Float[np.ndarray, "rows latent"]) -> NeighbourGraph:
    """The fuzzy union of each point's memberships, which sum to log2 of the neighbours."""
    from scipy.spatial.distance import cdist

    count, distances = min(UMAP_NEIGHBOURS, len(codes)), cdist(codes, codes)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1)[:, : count - 1]  # a point counts as its own neighbour
    near = np.take_along_axis(distances, nearest, axis=1)
    closest = np.where(near > 0, near, np.inf).min(axis=1, keepdims=True)
    beyond = np.maximum(near - closest, 0)
    low, high = np.zeros_like(closest), np.maximum(10 * beyond[:, -1:], 1e-100)
    for _ in range(40):
        memberships = np.exp(-beyond / (scale := (low + high) / 2))
        wide = memberships.sum(axis=1, keepdims=True) > np.log2(count)
        low, high = np.where(wide, low, scale), np.where(wide, scale, high)
    graph = np.zeros_like(distances)
    np.put_along_axis(graph, nearest, memberships, axis=1)
    return graph + graph.T - graph * graph.T


def umap_curve() -> tuple[float, float]:
    """The a and b with which 1 / (1 + a d^2b) is nearly flat up to the least distance."""
    from scipy.optimize import curve_fit

    distances = np.linspace(0, 3, 300)
    wanted = np.minimum(np.exp(LEAST_DISTANCE - distances), 1)
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, wanted)[0]
    return float(a), float(b)


def _spectral_layout(graph: NeighbourGraph) -> Float[np.ndarray, "rows 2"]:
    linked = graph + 0.01 / len(graph)  # faint links join the pieces of a graph that has several
    scale = linked.sum(axis=1) ** -0.5
    points = np.linalg.eigh(scale[:, None] * linked * scale)[1][:, -3:-1]
    return _EXTENT * points / np.maximum(np.ptp(points, axis=0), 1e-12)


MAPS: dict[str, Callable[[Codes, int], PlanePoints]] = {"pca": pca, "tsne": tsne, "umap": umap}


def project_to_plane(name: str, codes: Codes, seed: int) -> PlanePoints:
    wide = np.pad(codes.astype(np.float64), ((0, 0), (0, max(0, 2 - codes.shape[1]))))
    if not np.ptp(wide, axis=0).any():  # t-SNE crashes on points that are all the same
        return np.zeros((len(codes), 2))
    return MAPS[name](wide, seed)
