"""Leaves out of a run the rows that its model cannot read whole, and counts them."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.on_disk import DiskTexts
from lvae_jax.data.splits import stable_sample
from lvae_jax.data.training_text import TrainingText
from lvae_jax.data.unreadable import Unreadable

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Readable(Generic[T]):
    unreadable: Callable[[Sequence[T]], Mapping[int, Unreadable]]
    noun: str
    """What the rows are, in the plural."""
    earlier: bool
    """The run began by cutting such rows, and keeps them so that its batches stay the same."""

    def check(self, blocks: Iterable[Sequence[T]]) -> None:
        """Refuses data that leaves nothing to train on. It reads no further than one good row."""
        next(self.training(blocks))

    def training(self, blocks: Iterable[Sequence[T]]) -> Iterator[T]:
        total, counts, first = 0, Counter[bool](), dict[bool, Unreadable]()
        for block in blocks:
            total, found = total + len(block), self.unreadable(block)
            for _, row in sorted(found.items()):
                counts[row.too_long] += 1
                first.setdefault(row.too_long, row)
            yield from (x for row, x in enumerate(block) if self.earlier or row not in found)
        if counts.total() == total and not self.earlier:
            raise InputError(
                f"the model can read none of the {total:,} {self.noun} whole; "
                + _described(next(iter(first.values())))
            )
        fate = "read in part, as when this run began" if self.earlier else "left out of training"
        for too_long, count in counts.items():
            log.warning(
                f"{count:,} of {total:,} {self.noun} are {fate}; {_described(first[too_long])}"
            )

    def validation(self, rows: Sequence[T]) -> list[T]:
        if found := {} if self.earlier else self.unreadable(rows):
            log.info(
                f"{len(found):,} of {len(rows):,} held-out {self.noun} are left out of validation, "
                "since the model cannot read them whole"
            )
        return [x for row, x in enumerate(rows) if row not in found]


def readable_text(text: TrainingText, readable: Readable[str]) -> TrainingText:
    train = DiskTexts(readable.training(text.train.blocks()))
    return text._replace(train=train, validation=readable.validation(text.validation))


def scored_text(text: TrainingText, most: int) -> list[str]:
    """The held-out sentences or, if there are none, some of the training ones."""
    return text.validation or stable_sample(text.train, most)


def _described(first: Unreadable) -> str:
    start = first.text[:40] + "..." * (len(first.text) > 40)
    advice = "raise it with --set max_length=N" if first.too_long else "choose a backbone that can"
    if first.cause.startswith("the prompt"):
        advice = "raise it with --set condition.length=N"
    return f"in the first, {start!r}, {first.cause} ({advice})"
