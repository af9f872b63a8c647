"""Sentences that are trained on together: annotated pairs and triplets, and sampled partners."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.data.cleaning import as_label, class_names, fold_case
from lvae_jax.data.example import Example
from lvae_jax.data.streaming import RowIndices
from lvae_jax.semantics.morphology import content_lemmas

REQUIRED_COLUMNS = {
    "regression": "a second sentence (other, premise or sentence2) and a numeric score",
    "classification": "a second sentence (other, premise or sentence2) and a label",
    "triplet": "a positive and a negative, or premises with both an entailment and a contradiction",
}
"""By objective, what the data must have beside its text. `auto` tries them in this order."""


class SentenceGroup(NamedTuple):
    """Two sentences with a score or a label, or an anchor, a positive and a negative."""

    sentences: tuple[str, ...]
    target: Any = 0


def groups_for(objective: str, examples: Sequence[Example]) -> list[SentenceGroup | None]:
    """The pairs or triplets for an objective, with None for each example that lacks a column."""
    if objective == "triplet":
        return _triplets(examples)
    name = "score" if objective == "regression" else "label"
    cells = [example.annotations.get(name) for example in examples]
    targets = map(_score, cells) if objective == "regression" else class_names(cells)
    found = zip(map(_pair, examples), targets, strict=True)
    return [SentenceGroup(pair, x) if pair and x is not None else None for pair, x in found]


def _pair(example: Example) -> tuple[str, str] | None:
    if premise := _text(example, "premise"):
        return premise, example.text
    other = _text(example, "other") or _text(example, "sentence2")
    return (example.text, other) if other else None


def _text(example: Example, name: str) -> str:
    value = example.annotations.get(name)
    return value if isinstance(value, str) else ""


def _score(value: Any) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        score = float(fold_case(value).replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return None
    return score if math.isfinite(score) else None


def _triplets(examples: Sequence[Example]) -> list[SentenceGroup | None]:
    if any("positive" in example.annotations for example in examples):
        rows = ((x.text, _text(x, "positive"), _text(x, "negative")) for x in examples)
        return [SentenceGroup(row) if all(row) else None for row in rows]
    follows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (premise, hypothesis), label in filter(None, groups_for("classification", examples)):
        follows[premise][label].append(hypothesis)
    return [
        SentenceGroup((premise, positive, negative))
        for premise, by_label in follows.items()
        for positive, negative in zip(
            by_label["entailment"], by_label["contradiction"], strict=False
        )
    ]


FORM_COLUMNS = (
    *("tense", "aspect", "mood", "voice", "negation", "question"),
    *("number", "object_number", "person", "gender"),
)


class EquivalenceClasses:
    """Groups rows with equal keys, to draw partners from. A row whose key is None is alone."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        seen: dict[Hashable, int] = {}
        found = (row if key is None else seen.setdefault(key, row) for row, key in enumerate(keys))
        self.ids = np.fromiter(found, np.int32)
        self._members = np.argsort(self.ids, kind="stable")
        self._places, self._sizes = np.argsort(self._members), np.bincount(self.ids)
        self._starts = self._sizes.cumsum() - self._sizes

    @property
    def share_with_partner(self) -> float:
        return float((self._sizes[self.ids] > 1).mean())

    def partners(self, rows: RowIndices, draws: Float[np.ndarray, " rows"]) -> RowIndices:
        """Another member of each row's class, chosen by a draw from [0, 1), or else itself."""
        starts, sizes = self._starts[self.ids[rows]], self._sizes[self.ids[rows]]
        steps = 1 + (draws * (sizes - 1)).astype(int)
        return self._members[starts + (self._places[rows] - starts + steps) % sizes]

    def largest(self, values: RowIndices) -> RowIndices:
        """For each row, the largest value in its class."""
        found = np.zeros(len(self._sizes), values.dtype)
        np.maximum.at(found, self.ids, values)
        return found[self.ids]


def classes_by_columns(examples: Iterable[Example], columns: Sequence[str]) -> EquivalenceClasses:
    """Groups the sentences that have the same labels in these columns."""
    labels = ([as_label(x.annotations.get(name)) or "" for name in columns] for x in examples)
    return EquivalenceClasses(tuple(map(fold_case, own)) if any(own) else None for own in labels)


def classes_by_content(examples: Iterable[Example]) -> EquivalenceClasses:
    """Groups the sentences that have the same content words."""
    return EquivalenceClasses(tuple(content_lemmas(example.text)) or None for example in examples)
