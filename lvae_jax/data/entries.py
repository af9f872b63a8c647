"""A dictionary's entries: a definition, its word and, if the data has one, the word's vector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_label, as_text
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name


class Entries(NamedTuple):
    definitions: list[str]
    words: list[str]
    parts_of_speech: list[str | None]
    vectors: Float[np.ndarray, "rows width"] | None


def entries_of(examples: Sequence[Example], vectors: str | None, name: str) -> Entries:
    """`vectors` names a column. With one, an `id` serves for a missing `word`, as in CODWOE."""
    words, rows = [], list[np.ndarray]()
    for number, example in enumerate(examples, start=1):
        fields, where = example.annotations, example.origin or f"{name}, entry {number}"
        word = as_text(fields.get("word")) or (vectors and as_text(fields.get("id")))
        if not word:
            raise InputError(f"{where}: has no word; a dictionary needs a column named word")
        words.append(word)
        if vectors:
            rows.append(_vector(fields, plain_name(vectors), where))
            if (own := len(rows[-1])) != len(rows[0]):
                raise InputError(
                    f"{where}: {vectors} has {own} numbers, but the first has {len(rows[0])}"
                )
    kinds = [as_label(example.annotations.get("pos")) for example in examples]
    return Entries([x.text for x in examples], words, kinds, np.array(rows) if vectors else None)


def _vector(fields: Any, column: str, where: str) -> Float[np.ndarray, " width"]:
    nested = fields.get("vectors")
    value = {**(nested if isinstance(nested, dict) else {}), **fields}.get(column)
    if value is None:
        raise InputError(f"{where}: has no vector named {column} (target.vectors)")
    try:
        numbers = value.strip("[] ").replace(",", " ").split() if isinstance(value, str) else value
        with np.errstate(over="ignore"):
            vector = np.array(numbers, np.float32)
    except (TypeError, ValueError, OverflowError):
        vector = np.zeros(0, np.float32)
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise InputError(f"{where}: {column} must be a list of finite numbers")
    return vector
