"""Finds, among the training sentences, those of the same meaning and those of the same form."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from jaxtyping import Float

from lvae_jax.data.buckets import Rows
from lvae_jax.data.cleaning import as_label, folded
from lvae_jax.data.example import Example
from lvae_jax.semantics.morphology import content_lemmas

FORM_COLUMNS = (
    *("tense", "aspect", "mood", "voice", "negation", "question"),
    *("number", "object_number", "person", "gender"),
)


class Classes:
    """Rows with equal keys belong together. One whose key is None stands alone."""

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

    def partners(self, rows: Rows, draws: Float[np.ndarray, " rows"]) -> Rows:
        """For draws from [0, 1), any other member with equal chance; if none, the row itself."""
        starts, sizes = self._starts[self.ids[rows]], self._sizes[self.ids[rows]]
        steps = 1 + (draws * (sizes - 1)).astype(int)
        return self._members[starts + (self._places[rows] - starts + steps) % sizes]

    def largest(self, values: Rows) -> Rows:
        """For each row, the largest value in its class."""
        found = np.zeros(len(self._sizes), values.dtype)
        np.maximum.at(found, self.ids, values)
        return found[self.ids]


def by_columns(examples: Iterable[Example], columns: Sequence[str]) -> Classes:
    labels = ([as_label(x.annotations.get(name)) or "" for name in columns] for x in examples)
    return Classes(tuple(map(folded, own)) if any(own) else None for own in labels)


def by_content(examples: Iterable[Example]) -> Classes:
    return Classes(tuple(content_lemmas(example.text)) or None for example in examples)
