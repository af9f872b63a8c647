"""What words are called in a formula."""

import re
from collections.abc import Iterable, Sequence

from lvae_jax.semantics.logic.terms import UNSPECIFIED, Constant
from lvae_jax.semantics.logic.types import ENTITY
from lvae_jax.semantics.words import plain_marks


def predicate_name(words: Iterable[str]) -> str:
    """`pick up` is PickUp."""
    return "".join(word[:1].upper() + word[1:] for word in words)


def entity(words: Sequence[str]) -> Constant:
    """`the old hive ,` is the_old_hive."""
    words = list(map(plain_marks, words))
    kept = [
        word
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
        if word.strip(".,;:!?\"'`-()[]_") or _is_part_of_number(before, word, after)
    ]
    name = "_".join(kept or words)
    return Constant("underscore" if name == UNSPECIFIED.name else name, ENTITY)


def _is_part_of_number(before: str, mark: str, after: str) -> bool:
    """As in "- 5", "5 - 10" and "3 : 2"."""
    precedes_number = bool(re.match(r"[-.$£€¥]*\d|[$£€¥]$", after))
    return precedes_number and (mark == "-" or (before[-1:].isdigit() and mark in (":", "--")))
