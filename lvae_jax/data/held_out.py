"""Which rows of a user's data are kept from training: those whose hash is below a bound."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from lvae_jax.data.example import Example
from lvae_jax.data.pairs import NEEDS, Group, groups_for
from lvae_jax.data.splits import split_key, stable_rank, wording
from lvae_jax.data.steps import has_premises, premises_of

_FEWEST_TO_SPLIT = 100
_ONE_IN, _MOST_HELD_OUT = 20, 500

SplitBy = Literal["text", "first_sentence", "premises", "word"]


class Row(NamedTuple):
    """The texts of one example. Rows with the same `key` texts stay on one side."""

    key: tuple[str, ...]
    rest: tuple[str, ...] = ()

    @classmethod
    def of(cls, example: Example, by: SplitBy) -> "Row":
        if by == "first_sentence":
            first, *rest = _compared(example)
            return cls((first,), tuple(rest))
        if by == "premises" and has_premises(example):
            return cls(premises_of(example, example.origin or "a step"), (example.text,))
        if by == "word" and (word := example.annotations.get("word")):
            return cls((str(word),), (example.text,))
        return cls((example.text,))

    @property
    def rank(self) -> int:
        """A hash of all its texts, whatever their order, punctuation, case and spacing."""
        return _rank((*self.key, *self.rest))


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """`row in held_out` says whether a row is kept from training."""

    bound: int = 0
    legacy_split: bool = False
    """Punctuation tells rows apart, as it does in runs that have no record of what they saw."""

    @classmethod
    def of(cls, rows: Iterable[Row], legacy_split: bool = False) -> "HeldOut":
        """One key in 20, up to 500. Of fewer than 100 keys, none."""
        ranks = lowest(map(cls(0, legacy_split)._key_rank, rows), _ONE_IN * _MOST_HELD_OUT)
        is_small = len(ranks) < _FEWEST_TO_SPLIT
        return cls(0 if is_small else bound_after(ranks, len(ranks) // _ONE_IN), legacy_split)

    def __contains__(self, row: Row) -> bool:
        return bool(self.bound) and self._key_rank(row) < self.bound

    def _key_rank(self, row: Row) -> int:
        return (
            stable_rank(split_key(" ".join(sorted(row.key))))
            if self.legacy_split
            else _rank(row.key)
        )


def split_groups(
    groups: Sequence[Group], legacy_split: bool
) -> tuple[HeldOut, list[Group], list[Group]]:
    """The rule, and the pairs or triplets that it keeps and holds out.

    It goes by the first sentence, so that no premise is on both sides. A held-out pair that also
    occurs the other way round is held out both ways.
    """
    rows = [Row(group.sentences[:1], group.sentences[1:]) for group in groups]
    rule = HeldOut.of(rows, legacy_split)
    held = [row in rule for row in rows]
    if not legacy_split:
        ranks = {row.rank for row in itertools.compress(rows, held)}
        held = [row.rank in ranks for row in rows]
    kept = [group for group, is_held in zip(groups, held, strict=True) if not is_held]
    return rule, kept, list(itertools.compress(groups, held))


def lowest(ranks: Iterable[int], count: int) -> list[int]:
    """The `count` lowest distinct ones in order, found while holding at most twice as many."""
    kept: set[int] = set()
    for rank in ranks:
        kept.add(rank)
        if len(kept) >= 2 * count:
            kept = set(heapq.nsmallest(count, kept))
    return heapq.nsmallest(count, kept)


def bound_after(ranks: Sequence[int], count: int) -> int:
    """Above the first `count`. It lies half way to the next, so that it is no sentence's hash."""
    return (ranks[count - 1] + ranks[count] + 1) // 2


def _compared(example: Example) -> tuple[str, ...]:
    """Its pair or triplet, if it has one."""
    groups = (group for objective in NEEDS for group in groups_for(objective, [example]) if group)
    return next((group.sentences for group in groups), (example.text,))


def _rank(texts: Iterable[str]) -> int:
    return stable_rank(" ".join(sorted(map(wording, texts))))
