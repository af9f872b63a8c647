"""Chooses the rows that are scored: those that a model was not trained on, and can read whole.

A run records its training rows in a filter. An older run has only a hash of them, and is recognised
by splitting and hashing the data again. That needs the same rows in the same order, and the stored
runs fix how those hashes are computed.
"""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.annotations import TREE_COLUMNS, dictionary_entries
from lvae_jax.data.example import Example, UnreadableText
from lvae_jax.data.held_out import (
    DataHash,
    HeldOutRule,
    RowTexts,
    SplitBy,
    TrainingRowFilter,
    sha256_of_weights_and_data,
    split_groups,
    split_text,
)
from lvae_jax.data.inference import prompt_of
from lvae_jax.data.pairs import SentenceGroup
from lvae_jax.data.records import normalize_name
from lvae_jax.data.sources import Data, TfdsName, corpus_and_split, data_name, stream_examples
from lvae_jax.data.streaming import DiskTexts
from lvae_jax.models.bottlenecks.attributes import AttributeBottleneck
from lvae_jax.models.config import Config
from lvae_jax.models.losses.term import SupervisedTerm
from lvae_jax.models.spec import ModelSpec
from lvae_jax.models.syntax import SyntaxGroup
from lvae_jax.runtime.annotators.examples import GIVEN_BY
from lvae_jax.runtime.evaluation.tasks import complete_groups, steps_for
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.pair_models import PairModel
from lvae_jax.runtime.sequence_model import SequenceModel
from lvae_jax.runtime.stacked_models import BY_ENCODER, DefinitionModel, StackedModel, flow_of
from lvae_jax.runtime.text_rows import unreadable_prompts
from lvae_jax.runtime.trained_model import TrainedModel, origin_of, runner_of

_FEWEST_COMPARED, _MOST_HASHED = 10_000, 1_000_000
_MOST_OF_A_SPLIT = 0.5

IsNew = Callable[[Example], bool]


class RowSelection(NamedTuple):
    examples: Iterator[Example]
    split: Literal["held-out", "seen"] | None
    """None unless some of the data was recognised as a model's training data."""

    @property
    def label(self) -> dict[str, str]:
        return {"split": self.split} if self.split else {}


def select_rows(
    models: Iterable[object], data: Data, column: str | None, limit: int | None, include_seen: bool
) -> RowSelection:
    """The rows of `data` that none of `models` was trained on or, if there are none, all.

    `data` is read once. At least its first `limit` rows are compared with the models' records.
    """
    rows, name = stream_examples(data, "test", column), data_name(data, "the data")
    records = [(model, record) for model in models for record in _records(model)]
    if not records:
        return RowSelection(rows, None)
    is_named = bool(corpus_and_split(data) or TfdsName.parse(data))
    most = limit and max(limit, _FEWEST_COMPARED)
    if any(isinstance(record, DataHash) and record.sha256 for _, record in records):
        most = most and max(most, _MOST_HASHED)
    first = list(itertools.islice(rows, most))
    found = (
        _by_filter(record, first, name, is_named)
        if isinstance(record, TrainingRowFilter)
        else _by_hash(model, record, first, name, is_named)
        for model, record in records
    )
    tests = [is_new for is_new in found if is_new]
    if not tests:
        return RowSelection(itertools.chain(first, rows), None)
    if include_seen:
        log.info(f"the scores include rows of {name} that the model was trained on")
        return RowSelection(itertools.chain(first, rows), "seen")

    def new(examples: Iterable[Example]) -> Iterator[Example]:
        return (example for example in examples if all(is_new(example) for is_new in tests))

    among_first = list(new(first))
    held_out = itertools.chain(among_first, new(rows))
    if (one := next(held_out, None)) is None:
        log.warning(
            f"the model was trained on {name} and none of it was held out, so these are "
            "training scores; new text will score worse"
        )
        return RowSelection(iter(first), "seen")
    log.info(
        f"the model was trained on rows of {name}, so only held-out rows are scored: "
        f"{len(among_first):,} of {'the first ' * (len(first) == most)}{len(first):,} "
        "(--include-seen scores all)"
    )
    return RowSelection(itertools.chain([one], held_out), "held-out")


def _records(model: object) -> Sequence[TrainingRowFilter | DataHash]:
    """What a model recorded of its training data. A codec of the user's own has no record."""
    return origin_of(model).runner.spec.seen if isinstance(model, TrainedModel) else ()


def _by_filter(
    record: TrainingRowFilter, examples: Sequence[Example], name: str, is_named: bool
) -> IsNew | None:
    ranks = (RowTexts.of(example, record.by).rank for example in examples)
    share = record.share_seen(set(filter(record.covers, ranks)))
    if share and is_named and share < _MOST_OF_A_SPLIT:
        log.info(
            f"about {share:.0%} of {name} is also in the model's training data; it is a "
            "published split, so it is scored whole"
        )
        return None
    return (lambda example: record.is_new(RowTexts.of(example, record.by))) if share else None


def _by_hash(
    model: object, record: DataHash, examples: Sequence[Example], name: str, is_named: bool
) -> IsNew | None:
    if record.sha256 and (found := recover_training_rows(model, record.sha256, examples, is_named)):
        by, ranks = found[0], {row.rank for row in found[1]}
        return lambda example: RowTexts.of(example, by).rank not in ranks
    if not is_named:
        log.info(
            f"the model has no record of its training rows, so any that are in {name} are scored"
        )
    return None


def recover_training_rows(
    model: Any, sha256: str, examples: Sequence[Example], is_named: bool
) -> tuple[SplitBy, list[RowTexts]] | None:
    """What the run was split by and the rows that it trained on, if this is its data.

    Nothing was held out of a corpus that `is_named` and has its own validation split.
    """
    by = _split_by(model)
    try:
        rows = [RowTexts.of(example, by) for example in examples]
        for held_out in [HeldOutRule()] * is_named + [_rule(model, rows, examples)]:
            train = [x for x, row in zip(examples, rows, strict=True) if row not in held_out]
            if sha256 in _hashes(model, examples, train):
                return by, [row for row in rows if row not in held_out]
    except InputError:  # it could not have been trained on this
        return None
    return None


def _split_by(model: Any) -> SplitBy:
    if isinstance(model, SequenceModel) and model.config.task.source == "premises":
        return "premises"
    if isinstance(model, PairModel):
        return "first_sentence"
    return "word" if isinstance(model, DefinitionModel) else "text"


def _rule(model: Any, rows: Sequence[RowTexts], examples: Sequence[Example]) -> HeldOutRule:
    if isinstance(model, PairModel):
        return split_groups(_groups(model, examples), legacy_split=True)[0]
    return HeldOutRule.of(rows, legacy_split=True)


def _groups(model: Any, examples: Sequence[Example]) -> Any:
    return complete_groups(model.config.head.objective, examples, "the data")


def _hashes(model: Any, examples: Sequence[Example], train: Sequence[Example]) -> Iterator[str]:
    """What a run on `train` would have stored: under a flow, its hash and the autoencoder's."""
    if isinstance(model, PairModel):
        yield hashlib.sha256(json.dumps(_groups(model, train)).encode()).hexdigest()
    elif isinstance(model, SequenceModel):
        yield DiskTexts(x.to_line() for x in steps_for(model.config.task, train, "the data")).sha256
    else:
        kept = _annotations(runner_of(model).spec) if isinstance(model, Model) else ()
        text = split_text(examples, [], 1, kept, legacy_split=True)
        yield text._replace(train=DiskTexts(example.text for example in train)).sha256
    if isinstance(model, StackedModel):
        flow = flow_of(model)
        saved = flow.base.saved_weights
        yield sha256_of_weights_and_data(
            flow.layout.fetch(saved), _over_base(model, examples, train)
        )


def _annotations(spec: ModelSpec[Config]) -> list[str] | None:
    """The annotations that an autoencoder's hash includes; None means all."""
    config = spec.config
    if spec.config.prompted or isinstance(config.bottleneck, AttributeBottleneck):
        return None
    readers = [x for x in config.terms if isinstance(x, SupervisedTerm)], [spec.config.tag_reader]
    layers = sorted({part.layer for parts in readers for part in parts if part})
    names = [name for layer in layers for name in GIVEN_BY[layer]]
    if isinstance(syntax := config.syntax, SyntaxGroup):
        names += [
            *TREE_COLUMNS.values(),
            *map(normalize_name, syntax.meaning_columns),
            *syntax.form_columns,
        ]
    return names


def _over_base(model: StackedModel, examples: Sequence[Example], train: Sequence[Example]) -> Any:
    """A flow of clusters and a sampler hashed their labels too, and are not recognised."""
    if not isinstance(model, DefinitionModel):
        return [example.text for example in train]
    trained, column = set(map(id, train)), model.config.target.vectors
    in_order = sorted(examples, key=lambda example: id(example) not in trained)
    texts, words, _, vectors = dictionary_entries(
        in_order, None if column == BY_ENCODER else column, ""
    )
    return [texts, words, None if vectors is None else vectors.sum(axis=1).tolist()]


def should_truncate(data: Data, asked: bool) -> bool:
    """Whether long sentences are cut, which those of a named corpus always are.

    So every model is scored on the same rows, and what it cannot read counts against it.
    """
    return asked or corpus_and_split(data) is not None


def unreadable_examples(
    spec: ModelSpec[Config], examples: Sequence[Example]
) -> dict[int, UnreadableText]:
    """By row, those whose sentence or prompt does not fit an autoencoder."""
    found = spec.unreadable([example.text for example in examples])
    if prompted := spec.config.prompted:
        prompts = [prompt_of(example, prompted.column) for example in examples]
        return unreadable_prompts(spec, prompts) | found
    return found


def unreadable_groups(
    spec: ModelSpec, groups: Sequence[SentenceGroup]
) -> dict[int, UnreadableText]:
    """By row, the pairs or triplets with a sentence that does not fit."""
    rows = [row for row, group in enumerate(groups) for _ in group.sentences]
    found = spec.unreadable([text for group in groups for text in group.sentences])
    return {rows[place]: sentence for place, sentence in found.items()}
