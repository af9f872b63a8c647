"""Linear probes: which properties of a sentence a logistic regression can read from its code."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import standardized
from lvae_jax.metrics.trial import COLUMN_BLOCK, labels_of
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError
from lvae_jax.probes.suite.labels import common
from lvae_jax.probes.suite.properties import properties

PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
MOST_CLASSES, LEAST_ROWS, LEAST_IN_A_PART = 20, 10, 5
_PARTS = np.array([0, 1, 0, 2, 0])  # training, validation and test rows, of a shuffled sample
_NEEDS = {
    "tree_depth": "trees",
    "top_constituents": "trees",
    "tense": "trees, or a column named tense",
    "number": "trees, or a column named number",
}


def linguistic(case: Case) -> Finding:
    parts, finding = np.resize(_PARTS, len(case.codes)), Finding(details={"properties": {}})
    tasks = {}
    for name, values in properties(case.study.examples).items():
        names = common(values, MOST_CLASSES, LEAST_ROWS)
        classes = np.array([names.index(x) if x in names else -1 for x in values])
        if (
            len(names) > 1
            and np.bincount(parts[classes >= 0], minlength=3).min() >= LEAST_IN_A_PART
        ):
            tasks[name] = classes
        else:
            lacking = name in _NEEDS and not any(values)
            needs = (
                _NEEDS[name]
                if lacking
                else f"two classes of {LEAST_ROWS} sentences, and more in all"
            )
            finding.notes.append(f"{name} is skipped: it needs {needs}.")
    if not tasks:
        raise UnsupportedError("there are too few sentences, or they are too much alike")

    true = np.transpose(list(tasks.values()))
    shuffled = true.copy()
    for (name, classes), column in zip(tasks.items(), shuffled.T, strict=True):
        column[classes >= 0] = case.study.random(name).permutation(classes[classes >= 0])
    trials = [(case.codes, true), (case.noise, true), (case.codes, shuffled)]
    found, of_noise, of_shuffled = (_tested(codes, classes, parts) for codes, classes in trials)
    for task, (name, classes) in enumerate(tasks.items()):
        known = classes >= 0
        majority = np.bincount(classes[known & (parts == 0)]).argmax()
        controls = {
            "majority": float((classes[known & (parts == 2)] == majority).mean()),
            "shuffled_labels": float(of_shuffled[task][0].mean()),
        }
        right, penalty = found[task]
        finding.scores[name] = case.mean(right, of_noise[task][0], controls=controls)
        finding.details["properties"][name] = {
            "classes": int(classes.max()) + 1,
            "sentences": int(known.sum()),
            "tested": len(right),
            "penalty": penalty,
        }
    return finding


def _tested(
    codes: np.ndarray, classes: Int[np.ndarray, "rows tasks"], parts: Int[np.ndarray, " rows"]
) -> list[tuple[Bool[np.ndarray, " tested"], float]]:
    """For each task, which test rows are right under the penalty that validation prefers."""
    order = np.argsort(parts, kind="stable")
    classes, parts = classes[order], parts[order]
    columns = -(-int((classes.max(axis=0) + 1).sum()) // COLUMN_BLOCK) * COLUMN_BLOCK
    right = np.asarray(_right(codes[order], classes, int((parts == 0).sum()), columns))
    results = []
    for task, known in enumerate(classes.T >= 0):
        best = right[:, known & (parts == 1), task].mean(axis=1).argmax()
        results.append((right[best, known & (parts == 2), task], PENALTIES[best]))
    return results


@functools.partial(jax.jit, static_argnums=(2, 3))
def _right(
    codes: Float[Array, "rows latent"], classes: Int[Array, "rows tasks"], train: int, columns: int
) -> Bool[Array, "penalties rows tasks"]:
    """A class of -1 leaves a row out of that task."""
    rows = slice(0, train)
    features = standardized(codes.astype(jnp.float32), rows)
    labels = labels_of(jnp.maximum(classes, 0), columns)

    def under(penalty: Array) -> Array:
        model = logistic.fit(features[rows], labels.of(rows), classes[rows] >= 0, penalty)
        return logistic.correct(model(features), labels)

    with jax.default_matmul_precision("highest"):
        return jax.lax.map(under, jnp.array(PENALTIES, jnp.float32))
