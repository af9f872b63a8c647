"""Linear probes: which properties of a sentence a logistic regression can read from its code."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import standardized
from lvae_jax.metrics.trial import COLUMN_BLOCK, labels_of
from lvae_jax.probes.suite.case import Case, Finding, UnsupportedError
from lvae_jax.probes.suite.labels import Values, common
from lvae_jax.probes.suite.properties import properties

PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)
MOST_CLASSES, LEAST_ROWS, LEAST_IN_A_PART = 20, 10, 5
_PARTS = np.array([0, 1, 0, 2, 0])  # training, validation and test rows, of a shuffled sample
TEST = 2
_NEEDS = {
    "tree_depth": "trees",
    "top_constituents": "trees",
    "tense": "trees, or a column named tense",
    "number": "trees, or a column named number",
}


def linguistic(case: Case) -> Finding:
    parts, finding = parts_of(len(case.codes)), Finding(details={"properties": {}})
    tasks = {}
    for name, values in properties(case.study.examples).items():
        if (classes := classes_of(values)) is not None:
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
    found, of_noise, of_shuffled = (held_out_guesses(*trial) for trial in trials)
    for task, (name, classes) in enumerate(tasks.items()):
        known = classes >= 0
        tested = known & (parts == TEST)
        majority = np.bincount(classes[known & (parts == 0)]).argmax()
        controls = {
            "majority": float((classes[tested] == majority).mean()),
            "shuffled_labels": float((of_shuffled[task][0] == shuffled[tested, task]).mean()),
        }
        guesses, penalty = found[task]
        right, by_chance = (x == classes[tested] for x in (guesses, of_noise[task][0]))
        finding.scores[name] = case.mean(right, by_chance, controls=controls)
        finding.details["properties"][name] = {
            "classes": int(classes.max()) + 1,
            "sentences": int(known.sum()),
            "tested": len(right),
            "penalty": penalty,
        }
    return finding


def parts_of(rows: int) -> Int[np.ndarray, " rows"]:
    return np.resize(_PARTS, rows)


def classes_of(values: Values) -> Int[np.ndarray, " rows"] | None:
    """Numbers for the common values and -1 for the rest, unless there are too few to learn."""
    names = common(values, MOST_CLASSES, LEAST_ROWS)
    classes = np.array([names.index(x) if x in names else -1 for x in values])
    in_parts = np.bincount(parts_of(len(values))[classes >= 0], minlength=3)
    return classes if len(names) > 1 and in_parts.min() >= LEAST_IN_A_PART else None


def held_out_guesses(
    codes: np.ndarray, classes: Int[np.ndarray, "rows tasks"]
) -> list[tuple[Int[np.ndarray, " tested"], float]]:
    """For each task, its test rows' guessed classes under the penalty that validation prefers."""
    order = np.argsort(parts := parts_of(len(codes)), kind="stable")
    classes, parts = classes[order], parts[order]
    columns = -(-int((classes.max(axis=0) + 1).sum()) // COLUMN_BLOCK) * COLUMN_BLOCK
    guesses = np.asarray(_guesses(codes[order], classes, int((parts == 0).sum()), columns))
    results = []
    for task, known in enumerate(classes.T >= 0):
        right = guesses[..., task] == classes[:, task]
        best = right[:, known & (parts == 1)].mean(axis=1).argmax()
        results.append((guesses[best, known & (parts == TEST), task], PENALTIES[best]))
    return results


@functools.partial(jax.jit, static_argnums=(2, 3))
def _guesses(
    codes: Float[Array, "rows latent"], classes: Int[Array, "rows tasks"], train: int, columns: int
) -> Int[Array, "penalties rows tasks"]:
    """A class of -1 leaves a row out of that task."""
    rows = slice(0, train)
    features = standardized(codes.astype(jnp.float32), rows)
    labels = labels_of(jnp.maximum(classes, 0), columns)

    def under(penalty: Array) -> Array:
        model = logistic.fit(features[rows], labels.of(rows), classes[rows] >= 0, penalty)
        logits = jnp.where(labels.member, model(features)[..., None], -jnp.inf)
        return logits.argmax(axis=1) - labels.member.argmax(axis=0)

    with jax.default_matmul_precision("highest"):
        return jax.lax.map(under, jnp.array(PENALTIES, jnp.float32))
