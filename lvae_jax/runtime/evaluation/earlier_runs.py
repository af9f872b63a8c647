"""Recognises the data of a run that has only a hash of it, by splitting and hashing it again.

That needs the same rows in the same order. The hashes here are fixed by the stored runs.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from flax import nnx

from lvae_jax.base.errors import InputError
from lvae_jax.data.entries import entries_of
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name
from lvae_jax.data.held_out import HeldOut, Row, SplitBy, split_groups
from lvae_jax.data.on_disk import DiskTexts
from lvae_jax.data.seen import sha256_over
from lvae_jax.data.training_text import split_text
from lvae_jax.data.trees import COLUMNS
from lvae_jax.models.bottlenecks.attributed import Attributed
from lvae_jax.models.config import Config
from lvae_jax.models.losses.term import Supervised
from lvae_jax.models.spec import ModelSpec
from lvae_jax.models.syntax.group import SyntaxGroup
from lvae_jax.nn.weights import Fitted
from lvae_jax.runtime.annotators.examples import GIVEN_BY
from lvae_jax.runtime.definition_model import BY_ENCODER, DefinitionModel
from lvae_jax.runtime.evaluation.pairs import complete_groups
from lvae_jax.runtime.evaluation.sequences import steps_for
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.pair_models import PairModel
from lvae_jax.runtime.sequence_model import SequenceModel
from lvae_jax.runtime.stacked_models import StackedModel, flow_of
from lvae_jax.runtime.trained_model import runner_of


def trained_rows(
    model: Any, sha256: str, examples: Sequence[Example], is_named: bool
) -> tuple[SplitBy, list[Row]] | None:
    """What the run was split by and the rows that it trained on, if this is its data.

    Nothing was held out of a corpus that `is_named` and has its own validation split.
    """
    by = _split_by(model)
    try:
        rows = [Row.of(example, by) for example in examples]
        for held in [HeldOut()] * is_named + [_rule(model, rows, examples)]:
            train = [x for x, row in zip(examples, rows, strict=True) if row not in held]
            if sha256 in _hashes(model, examples, train):
                return by, [row for row in rows if row not in held]
    except InputError:  # it could not have been trained on this
        return None
    return None


def _split_by(model: Any) -> SplitBy:
    if isinstance(model, SequenceModel) and model.config.task.source == "premises":
        return "premises"
    if isinstance(model, PairModel):
        return "first_sentence"
    return "word" if isinstance(model, DefinitionModel) else "text"


def _rule(model: Any, rows: Sequence[Row], examples: Sequence[Example]) -> HeldOut:
    if isinstance(model, PairModel):
        return split_groups(_groups(model, examples), legacy_split=True)[0]
    return HeldOut.of(rows, legacy_split=True)


def _groups(model: Any, examples: Sequence[Example]) -> Any:
    return complete_groups(model.config.head.objective, examples, "the data")


def _hashes(model: Any, examples: Sequence[Example], train: Sequence[Example]) -> Iterator[str]:
    """Under a flow there are two: its own, and that of the autoencoder."""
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
        saved = {x: flow.base.weights[x] for x in flow.base.spec.module.shapes(nnx.Param, Fitted)}
        yield sha256_over(flow.layout.fetch(saved), _over_base(model, examples, train))


def _annotations(spec: ModelSpec[Config]) -> list[str] | None:
    """Those that an autoencoder's hash includes; None means all."""
    config = spec.config
    if spec.config.prompted or isinstance(config.bottleneck, Attributed):
        return None
    readers = [x for x in config.terms if isinstance(x, Supervised)], [spec.config.tag_reader]
    layers = sorted({part.layer for parts in readers for part in parts if part})
    names = [name for layer in layers for name in GIVEN_BY[layer]]
    if isinstance(syntax := config.syntax, SyntaxGroup):
        names += [*COLUMNS.values(), *map(plain_name, syntax.meaning_columns), *syntax.form_columns]
    return names


def _over_base(model: StackedModel, examples: Sequence[Example], train: Sequence[Example]) -> Any:
    """A flow of clusters and a sampler hashed their labels too, and are not recognised."""
    if not isinstance(model, DefinitionModel):
        return [example.text for example in train]
    trained, column = set(map(id, train)), model.config.target.vectors
    in_order = sorted(examples, key=lambda example: id(example) not in trained)
    texts, words, _, vectors = entries_of(in_order, None if column == BY_ENCODER else column, "")
    return [texts, words, None if vectors is None else vectors.sum(axis=1).tolist()]
