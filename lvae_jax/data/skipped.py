"""Rows that hold no sentence, which must not shift the rows after them unnoticed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example


class SkippedRow(NamedTuple):
    """What a reader yields for a blank row or a repeated header."""

    origin: str
    reason: str = "is blank"


Rows = Iterator[Example | SkippedRow]


def without_skipped(rows: Iterable[Example | SkippedRow], *, aligned: bool) -> Iterator[Example]:
    """Those after the last sentence shift nothing. Others are counted, or refused if `aligned`."""
    first, seen, shifting = None, 0, 0
    for row in rows:
        if isinstance(row, SkippedRow):
            first, seen = first or row, seen + 1
            continue
        if first and aligned:
            raise InputError(
                f"{first.origin}: {first.reason}, so the results would not line up with the rows; "
                "remove it"
            )
        shifting = seen
        yield row
    if first and shifting:
        others = f" ({shifting:,} rows were, in all)" if shifting > 1 else ""
        log.warning(f"{first.origin}: {first.reason} and was skipped{others}")
