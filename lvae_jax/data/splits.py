"""Splits by a hash of the text, so that they never change and duplicates stay on one side."""

import hashlib
import heapq
import unicodedata
from collections.abc import Callable, Iterable, Sequence, Set
from typing import TypeVar

T = TypeVar("T")


def stable_rank(text: str) -> int:
    """A 64-bit hash of the text, which is the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def stable_sample(items: Iterable[T], most: int, text_of: Callable[[T], str] = str) -> list[T]:
    """At most `most` items, chosen by hash, since data is often sorted by its label."""
    return heapq.nsmallest(most, items, key=lambda item: stable_rank(text_of(item)))


def split_key(text: str) -> str:
    """The key that corpora are split by. It ignores case and runs of spaces."""
    return " ".join(text.casefold().split())


class _WithoutPunctuation(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(character := chr(code))
        # Sk holds the accents that people type for quotes, and Cf what has no width.
        self[code] = "" if kind[0] == "P" or kind in ("Sk", "Cf") else character
        return self[code]


_WITHOUT_PUNCTUATION = _WithoutPunctuation()


def wording_key(text: str) -> str:
    """A key that is equal for sentences that differ only in punctuation, case or spacing."""
    plain = unicodedata.normalize("NFKC", text.translate(_WITHOUT_PUNCTUATION)).casefold()
    return "".join(plain.split() or text.split())


def hold_out(
    items: Sequence[T], count: int, text_of: Callable[[T], str], barred: Set[str] = frozenset()
) -> tuple[list[T], list[T]]:
    """Splits off the items of the `count` keys with the lowest hashes that are not `barred`.

    Returns:
        The items that are kept, and those that are held out.
    """
    keys = [split_key(text_of(item)) for item in items]
    held_out = set(sorted(set(keys) - barred, key=stable_rank)[:count])
    return (
        [item for item, key in zip(items, keys, strict=True) if key not in held_out],
        [item for item, key in zip(items, keys, strict=True) if key in held_out],
    )
