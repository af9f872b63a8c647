"""Makes the splits that a corpus was published without."""

from collections.abc import Callable
from operator import itemgetter

from lvae_jax.data.corpora.builder import Row, Splits
from lvae_jax.data.splits import hold_out, split_key

Key = Callable[[Row], str]
"""Rows with the same key stay on one side."""

BY_TEXT: Key = itemgetter("text")


def with_validation(train: list[Row], test: list[Row], count: int, key: Key = BY_TEXT) -> Splits:
    """Moves the rows of `count` keys, none of which is in `test`, from `train` to validation."""
    in_test = {split_key(key(row)) for row in test}
    kept, held = hold_out(train, count, key, in_test)
    return {"train": kept, "validation": held, "test": test}


def three_ways(rows: list[Row], count: int, key: Key = BY_TEXT) -> Splits:
    """Test and validation each get the rows of `count` keys."""
    return with_validation(*hold_out(rows, count, key), count, key)
