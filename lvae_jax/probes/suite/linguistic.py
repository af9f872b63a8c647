"""Linear probes: which properties of a sentence a logistic regression can read from its code.

The properties follow Conneau et al. (2018).
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lvae_jax.data.example import Example
from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import standardize
from lvae_jax.metrics.factors import COLUMN_BLOCK, factor_labels
from lvae_jax.probes.suite.context import (
    LabelValues,
    ProbeContext,
    ProbeResult,
    UnsupportedProbeError,
    column_values,
    common_values,
)
from lvae_jax.semantics.morphology import STOP_WORDS, stems

LENGTH_BINS, WORDS = 6, 20

Nodes = list[tuple[int, str]]
"""The depth and the label of each node of a tree, in the order in which they open."""

_TOKEN = re.compile(r"\(\s*([^\s()]*)|\)")
_TENSES = {"VBD": "past", "VBZ": "present", "VBP": "present"}
_NUMBERS = {"NN": "singular", "NNP": "singular", "NNS": "plural", "NNPS": "plural"}


def properties(examples: Sequence[Example]) -> dict[str, LabelValues]:
    """By property, each sentence's class, or None if the sentence does not show the property."""
    trees = [_nodes(example.annotations.get("tree")) for example in examples]

    def from_trees(read: Callable[[Nodes], str | None]) -> LabelValues:
        return [read(nodes) if nodes else None for nodes in trees]

    def from_column(name: str) -> LabelValues | None:
        return values if any(values := column_values(examples, name)) else None

    return {
        "length": _lengths(examples),
        "tree_depth": from_trees(lambda nodes: str(max(nodes)[0] + 1)),
        "top_constituents": from_trees(lambda nodes: " ".join(x for d, x in nodes if d == 1)),
        "tense": from_column("tense") or from_trees(_tense),
        "number": from_column("number") or from_trees(_subject_number),
        "word_content": word_content(examples),
    }


def _lengths(examples: Sequence[Example]) -> LabelValues:
    lengths = np.array([len(example.text.split()) for example in examples])
    edges = np.quantile(lengths, np.arange(1, LENGTH_BINS + 1) / LENGTH_BINS, method="lower")
    return [f"up to {edges[place]}" for place in np.searchsorted(edges, lengths)]


def word_content(examples: Sequence[Example]) -> LabelValues:
    """Which of some fairly common words a sentence has, if it has just one of them."""
    bags = [sorted(set(stems(example.text)) - STOP_WORDS) for example in examples]
    counts = Counter(word for bag in bags for word in bag).most_common()
    targets = {word for word, _ in [x for x in counts if x[1] <= len(bags) / 10][:WORDS]}
    present = ([word for word in bag if word in targets] for bag in bags)
    return [words[0] if len(words) == 1 else None for words in present]


def _nodes(tree: object) -> Nodes:
    """The nodes of a bracketed tree, or none if this is not one."""
    nodes, depth = [], 0
    for token in _TOKEN.finditer(tree if isinstance(tree, str) else ""):
        if token[1] is not None:
            nodes.append((depth, re.sub(r"(?<=\w)[-=].*", "", token[1])))  # NP-SBJ is an NP
        depth += -1 if token[1] is None else 1
    if nodes and nodes[0][1] in ("", "ROOT", "TOP"):
        nodes = [(level - 1, label) for level, label in nodes[1:]]
    return [] if depth else nodes


def _tense(nodes: Nodes) -> str | None:
    """The tense of the highest finite verb. A modal has none."""
    finite = [node for node in nodes if node[1] in (*_TENSES, "MD")]
    return _TENSES.get(min(finite, key=lambda node: node[0])[1]) if finite else None


def _subject_number(nodes: Nodes) -> str | None:
    """The number of the last noun of the first base noun phrase in the clause's subject."""
    if (1, "NP") not in nodes:
        return None
    place = nodes.index((1, "NP"))
    while nodes[place + 1 : place + 2] == [(nodes[place][0] + 1, "NP")]:
        place += 1
    number = None
    for depth, label in nodes[place + 1 :]:
        if depth <= nodes[place][0]:
            break
        if depth == nodes[place][0] + 1:
            number = _NUMBERS.get(label, number)
    return number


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


def linguistic(context: ProbeContext) -> ProbeResult:
    parts, result = split_of_rows(len(context.codes)), ProbeResult(details={"properties": {}})
    tasks = {}
    for name, values in properties(context.setup.examples).items():
        if (classes := classes_of(values)) is not None:
            tasks[name] = classes
        else:
            lacking = name in _NEEDS and not any(values)
            needs = (
                _NEEDS[name]
                if lacking
                else f"two classes of {LEAST_ROWS} sentences, and more in all"
            )
            result.notes.append(f"{name} is skipped: it needs {needs}.")
    if not tasks:
        raise UnsupportedProbeError("there are too few sentences, or they are too much alike")

    true = np.transpose(list(tasks.values()))
    shuffled = true.copy()
    for (name, classes), column in zip(tasks.items(), shuffled.T, strict=True):
        column[classes >= 0] = context.setup.random(name).permutation(classes[classes >= 0])
    runs = [(context.codes, true), (context.noise, true), (context.codes, shuffled)]
    found, of_noise, of_shuffled = (held_out_predictions(*run) for run in runs)
    for task, (name, classes) in enumerate(tasks.items()):
        known = classes >= 0
        tested = known & (parts == TEST)
        majority = np.bincount(classes[known & (parts == 0)]).argmax()
        controls = {
            "majority": float((classes[tested] == majority).mean()),
            "shuffled_labels": float((of_shuffled[task][0] == shuffled[tested, task]).mean()),
        }
        predictions, penalty = found[task]
        right, by_chance = (x == classes[tested] for x in (predictions, of_noise[task][0]))
        result.scores[name] = context.mean_score(right, by_chance, controls=controls)
        result.details["properties"][name] = {
            "classes": int(classes.max()) + 1,
            "sentences": int(known.sum()),
            "tested": len(right),
            "penalty": penalty,
        }
    return result


def split_of_rows(rows: int) -> Int[np.ndarray, " rows"]:
    """For each row, 0 if it is for training, 1 for validation and 2 for the test."""
    return np.resize(_PARTS, rows)


def classes_of(values: LabelValues) -> Int[np.ndarray, " rows"] | None:
    """Numbers for the common values and -1 for the rest, unless there are too few to learn."""
    names = common_values(values, MOST_CLASSES, LEAST_ROWS)
    classes = np.array([names.index(x) if x in names else -1 for x in values])
    in_parts = np.bincount(split_of_rows(len(values))[classes >= 0], minlength=3)
    return classes if len(names) > 1 and in_parts.min() >= LEAST_IN_A_PART else None


def held_out_predictions(
    codes: np.ndarray, classes: Int[np.ndarray, "rows tasks"]
) -> list[tuple[Int[np.ndarray, " tested"], float]]:
    """For each task, its test rows' guessed classes under the penalty that validation prefers."""
    order = np.argsort(parts := split_of_rows(len(codes)), kind="stable")
    classes, parts = classes[order], parts[order]
    columns = -(-int((classes.max(axis=0) + 1).sum()) // COLUMN_BLOCK) * COLUMN_BLOCK
    predictions = np.asarray(
        predict_with_each_penalty(codes[order], classes, int((parts == 0).sum()), columns)
    )
    results = []
    for task, known in enumerate(classes.T >= 0):
        right = predictions[..., task] == classes[:, task]
        best = right[:, known & (parts == 1)].mean(axis=1).argmax()
        results.append((predictions[best, known & (parts == TEST), task], PENALTIES[best]))
    return results


@functools.partial(jax.jit, static_argnums=(2, 3))
def predict_with_each_penalty(
    codes: Float[Array, "rows latent"], classes: Int[Array, "rows tasks"], train: int, columns: int
) -> Int[Array, "penalties rows tasks"]:
    """Fits a classifier for each task on the first `train` rows, and predicts every row's class.

    A class of -1 leaves a row out of that task. `columns` has room for all the tasks' classes.
    """
    rows = slice(0, train)
    features = standardize(codes.astype(jnp.float32), rows)
    labels = factor_labels(jnp.maximum(classes, 0), columns)

    def predict(penalty: Array) -> Array:
        model = logistic.fit(features[rows], labels.of(rows), classes[rows] >= 0, penalty)
        logits = jnp.where(labels.member, model(features)[..., None], -jnp.inf)
        return logits.argmax(axis=1) - labels.member.argmax(axis=0)

    with jax.default_matmul_precision("highest"):
        return jax.lax.map(predict, jnp.array(PENALTIES, jnp.float32))
