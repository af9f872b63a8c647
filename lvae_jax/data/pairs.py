"""Pairs and triplets of sentences, from the annotations of examples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from lvae_jax.data.cleaning import class_names, folded
from lvae_jax.data.example import Example

NEEDS = {
    "regression": "a second sentence (other, premise or sentence2) and a numeric score",
    "classification": "a second sentence (other, premise or sentence2) and a label",
    "triplet": "a positive and a negative, or premises with both an entailment and a contradiction",
}
"""By objective, what the data must have beside its text. `auto` tries them in this order."""


class Group(NamedTuple):
    """Two sentences with a score or a label, or an anchor, a positive and a negative."""

    sentences: tuple[str, ...]
    target: Any = 0


def groups_for(objective: str, examples: Sequence[Example]) -> list[Group | None]:
    """With None for each example that lacks something which the objective needs."""
    if objective == "triplet":
        return _triplets(examples)
    name = "score" if objective == "regression" else "label"
    cells = [example.annotations.get(name) for example in examples]
    targets = map(_score, cells) if objective == "regression" else class_names(cells)
    found = zip(map(_pair, examples), targets, strict=True)
    return [Group(pair, x) if pair and x is not None else None for pair, x in found]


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
        score = float(folded(value).replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        return None
    return score if math.isfinite(score) else None


def _triplets(examples: Sequence[Example]) -> list[Group | None]:
    if any("positive" in example.annotations for example in examples):
        rows = ((x.text, _text(x, "positive"), _text(x, "negative")) for x in examples)
        return [Group(row) if all(row) else None for row in rows]
    follows: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (premise, hypothesis), label in filter(None, groups_for("classification", examples)):
        follows[premise][label].append(hypothesis)
    return [
        Group((premise, positive, negative))
        for premise, by_label in follows.items()
        for positive, negative in zip(
            by_label["entailment"], by_label["contradiction"], strict=False
        )
    ]
