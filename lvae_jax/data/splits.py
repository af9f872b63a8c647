"""Splits by a hash of the text, so that they never change and duplicates stay on one side."""

import hashlib
import heapq
import unicodedata
from collections.abc import Callable, Iterable, Sequence, Set
from typing import TypeVar

T = TypeVar("T")


def stable_rank(text: str) -> int:
    """A number that looks random and is the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def stable_sample(items: Iterable[T], most: int, text_of: Callable[[T], str] = str) -> list[T]:
    """From all over the items, which are often sorted by their label."""
    return heapq.nsmallest(most, items, key=lambda item: stable_rank(text_of(item)))


def split_key(text: str) -> str:
    """Equal for sentences that differ only in case or in runs of spaces. It splits the corpora."""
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
    """Equal for sentences that differ only in punctuation, letter case or spacing."""
    plain = unicodedata.normalize("NFKC", text.translate(_WITHOUT_PUNCTUATION)).casefold()
    return "".join(plain.split() or text.split())


def hold_out(
    items: Sequence[T], count: int, text_of: Callable[[T], str], barred: Set[str] = frozenset()
) -> tuple[list[T], list[T]]:
    """The items kept and those held out: all that have one of `count` keys, none of them barred."""
    keys = [split_key(text_of(item)) for item in items]
    held = set(sorted(set(keys) - barred, key=stable_rank)[:count])
    return (
        [item for item, key in zip(items, keys, strict=True) if key not in held],
        [item for item, key in zip(items, keys, strict=True) if key in held],
    )
