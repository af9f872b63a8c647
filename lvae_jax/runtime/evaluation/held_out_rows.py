"""Chooses the rows that are scored: of a model's own training data, those it was not trained on."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from lvae_jax.base.notices import log
from lvae_jax.data.example import Example
from lvae_jax.data.held_out import Row
from lvae_jax.data.other_tfds import TfdsName
from lvae_jax.data.seen import DataHash, SeenRows
from lvae_jax.data.sources import Data, corpus_and_split, data_name, stream_examples
from lvae_jax.runtime.evaluation.earlier_runs import trained_rows
from lvae_jax.runtime.trained_model import TrainedModel, origin_of

_FEWEST_COMPARED, _MOST_HASHED = 10_000, 1_000_000
_MOST_OF_A_SPLIT = 0.5

IsNew = Callable[[Example], bool]


class Chosen(NamedTuple):
    examples: Iterator[Example]
    split: Literal["held-out", "seen"] | None
    """None unless some of the data was recognised as a model's training data."""

    @property
    def label(self) -> dict[str, str]:
        return {"split": self.split} if self.split else {}


def chosen_rows(
    models: Iterable[object], data: Data, column: str | None, limit: int | None, include_seen: bool
) -> Chosen:
    """The rows of `data` that none of `models` was trained on or, if there are none, all.

    `data` is read once. At least its first `limit` rows are compared with the models' records.
    """
    rows, name = stream_examples(data, "test", column), data_name(data, "the data")
    records = [(model, record) for model in models for record in _records(model)]
    if not records:
        return Chosen(rows, None)
    is_named = bool(corpus_and_split(data) or TfdsName.parse(data))
    most = limit and max(limit, _FEWEST_COMPARED)
    if any(isinstance(record, DataHash) and record.sha256 for _, record in records):
        most = most and max(most, _MOST_HASHED)
    first = list(itertools.islice(rows, most))
    found = (
        _by_filter(record, first, name, is_named)
        if isinstance(record, SeenRows)
        else _by_hash(model, record, first, name, is_named)
        for model, record in records
    )
    tests = [is_new for is_new in found if is_new]
    if not tests:
        return Chosen(itertools.chain(first, rows), None)
    if include_seen:
        log.info(f"the scores include rows of {name} that the model was trained on")
        return Chosen(itertools.chain(first, rows), "seen")

    def new(examples: Iterable[Example]) -> Iterator[Example]:
        return (example for example in examples if all(is_new(example) for is_new in tests))

    among_first = list(new(first))
    held_out = itertools.chain(among_first, new(rows))
    if (one := next(held_out, None)) is None:
        log.warning(
            f"the model was trained on {name} and none of it was held out, so these are "
            "training scores; new text will score worse"
        )
        return Chosen(iter(first), "seen")
    log.info(
        f"the model was trained on rows of {name}, so only held-out rows are scored: "
        f"{len(among_first):,} of {'the first ' * (len(first) == most)}{len(first):,} "
        "(--include-seen scores all)"
    )
    return Chosen(itertools.chain([one], held_out), "held-out")


def _records(model: object) -> Sequence[SeenRows | DataHash]:
    """A codec of the user's own has none."""
    return origin_of(model).runner.spec.seen if isinstance(model, TrainedModel) else ()


def _by_filter(
    record: SeenRows, examples: Sequence[Example], name: str, is_named: bool
) -> IsNew | None:
    ranks = (Row.of(example, record.by).rank for example in examples)
    share = record.share_seen(set(filter(record.covers, ranks)))
    if share and is_named and share < _MOST_OF_A_SPLIT:
        log.info(
            f"about {share:.0%} of {name} is also in the model's training data; it is a "
            "published split, so it is scored whole"
        )
        return None
    return (lambda example: record.is_new(Row.of(example, record.by))) if share else None


def _by_hash(
    model: object, record: DataHash, examples: Sequence[Example], name: str, is_named: bool
) -> IsNew | None:
    if record.sha256 and (found := trained_rows(model, record.sha256, examples, is_named)):
        by, ranks = found[0], {row.rank for row in found[1]}
        return lambda example: Row.of(example, by).rank not in ranks
    if not is_named:
        log.info(
            f"the model has no record of its training rows, so any that are in {name} are scored"
        )
    return None
