"""Splits by a hash of the text, so that they never change and duplicates stay on one side."""

import hashlib
from collections.abc import Iterable


def stable_rank(text: str) -> int:
    """A number that looks random and is the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def split_key(text: str) -> str:
    """Equal for sentences that differ only in letter case or spacing."""
    return " ".join(text.casefold().split())


def held_out_keys(texts: Iterable[str], count: int) -> set[str]:
    """The `split_key` of `count` distinct sentences."""
    return set(sorted({split_key(text) for text in texts}, key=stable_rank)[:count])
