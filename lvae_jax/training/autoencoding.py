"""The course of an autoencoder: plain sentences."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lvae_jax.annotators.examples import GIVEN_BY, LABELLED_BY, lacking, with_layers
from lvae_jax.annotators.trained import opened
from lvae_jax.backbones.architecture import Side
from lvae_jax.base.notices import log
from lvae_jax.bottlenecks.attributed import Attributed
from lvae_jax.conditions.prompted import Prompted
from lvae_jax.data.buckets import BucketedOrder, Format1Order
from lvae_jax.data.example import Example
from lvae_jax.data.on_disk import DiskArray, DiskTokens
from lvae_jax.data.prompts import prompt_column, prompt_of
from lvae_jax.data.sources import Data, data_name
from lvae_jax.data.tags import tags_in
from lvae_jax.data.training_text import TrainingText, read_training_text
from lvae_jax.encoders.whitening import fit_whitening
from lvae_jax.evaluation.readable import unreadable_examples
from lvae_jax.model.blueprint import Blueprint, tag_reader_of
from lvae_jax.model.config import Config
from lvae_jax.model.resolve import resolve
from lvae_jax.model.runner import Runner, Tags
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.term import Supervised
from lvae_jax.parallel import hosts
from lvae_jax.training.batches import Batches
from lvae_jax.training.course import Lessons, Setting
from lvae_jax.training.features import pooled_features, tokenized
from lvae_jax.training.readable import Readable, readable_text, scored_text
from lvae_jax.training.validation import Validator


class Autoencoding:
    def __init__(
        self,
        config: Config,
        data: Data,
        column: str | None,
        earlier: bool = False,
        also_kept: Sequence[str] = (),
    ) -> None:
        self.config, self._earlier = config, earlier
        self._supervised = [term for term in config.terms if isinstance(term, Supervised)]
        readers = filter(None, [*self._supervised, tag_reader_of(config)])
        layers = sorted({part.layer for part in readers})
        kept = [*(name for layer in layers for name in GIVEN_BY[layer]), *also_kept]
        parts = config.bottleneck, config.condition
        searches = any(isinstance(part, Attributed | Prompted) for part in parts)
        self._text = read_training_text(
            data, column, config.training.validation_examples, None if searches else kept, earlier
        )
        if searches:
            self.config = _with_columns(config, self._examples(self._text.train), data_name(data))
        self.sha256 = self._text.sha256
        self._lacking = lacking(list(self._text.annotated.values()), layers)
        for layer in self._lacking:
            opened(LABELLED_BY[layer])  # now, so that a failed download leaves no folder behind

    def resolved(self) -> Blueprint:
        blueprint = dataclasses.replace(self._found, config=self.config, seen=(self._text.seen(),))
        blueprint.skeleton.shapes()  # so that parts that do not fit are named before any is saved
        self._readable(blueprint).check(self._text.train.blocks())
        return blueprint

    def lessons(self, setting: Setting) -> Lessons:
        blueprint, layout = setting.run.blueprint, setting.layout
        assert isinstance(blueprint, Blueprint)
        text = self._used_text(blueprint)
        blueprint = blueprint.with_truncation() if self._earlier else blueprint
        tokens = tokenized(blueprint, text.train)
        runner = Runner(blueprint, setting.weights, layout)
        fitted = self._fitted(runner, tokens) if setting.is_new else {}
        runner = dataclasses.replace(runner, weights=runner.weights | fitted)
        source: DiskTokens | DiskArray = tokens["encoder"]
        if blueprint.skeleton.abstract.reads_features:
            source = pooled_features(runner, tokens["encoder"])
        order = Format1Order if setting.run.version == 1 else BucketedOrder
        parts, wide = setting.execution.micro_batches, blueprint.wide_sides
        training, labels = self.config.training, self._labels(blueprint, text)
        scored = scored_text(text, training.validation_examples)
        return Lessons(
            batches=self._batches(
                runner, source, tokens["decoder"], training, layout, order, parts, wide, *labels
            ),
            examples=f"{len(text.train):,} sentences",
            validate=Validator(blueprint, layout, scored, self._validation_tags(blueprint, scored)),
            criterion="nll",
            held_out=bool(text.validation),
            fitted=fitted,
        )

    @functools.cached_property
    def _found(self) -> Blueprint:
        """Its backbones and tokenizers."""
        return resolve(self.config, self._text.train)

    def _readable(self, blueprint: Blueprint) -> Readable[str]:
        return Readable(
            lambda texts: unreadable_examples(blueprint, self._examples(texts)),
            "sentences",
            self._earlier,
        )

    def _used_text(self, blueprint: Blueprint) -> TrainingText:
        return readable_text(self._text, self._readable(blueprint))

    def _fitted(self, runner: Runner, tokens: Mapping[Side, DiskTokens]) -> Weights:
        return _whitening(runner, tokens["encoder"]) if self.config.encoder.whiten else {}

    def _batches(self, runner: Runner, source: Any, target: DiskTokens, *more: Any) -> Batches:
        return Batches(source, target, *more)

    def _validation_tags(self, blueprint: Blueprint, texts: Sequence[str]) -> Tags:
        if not (blueprint.encodes_tags or blueprint.prompted):
            return blueprint.spelled(texts)
        return self._tags(blueprint, self._annotated(texts))

    def _labels(self, blueprint: Blueprint, text: TrainingText) -> tuple[Any, ...]:
        """Those of each supervised term, the words' tags or the prompts, and the attributes."""
        labels = {term.kind: DiskArray(np.float32, (term.width,)) for term in self._supervised}
        tags, attributes = None, self.config.attributes
        if blueprint.tag_reader or blueprint.prompted:
            tags = DiskArray(np.int32, self._tags(blueprint, []).shape[1:])
        if self._lacking:
            log.info(f"the data has no {' or '.join(self._lacking)}, so ours are used")
        for texts in text.train.blocks() if labels or tags is not None else ():
            examples = self._annotated(texts)
            for term in self._supervised:
                labels[term.kind].append(term.labels(examples))
            if tags is not None:
                tags.append(self._tags(blueprint, examples))
        values = attributes.taught(self._examples(text.train)) if attributes.values else None
        return labels, tags, values

    def _examples(self, texts: Iterable[str]) -> list[Example]:
        return [self._text.annotated.get(text) or Example(text) for text in texts]

    def _annotated(self, texts: Sequence[str]) -> list[Example]:
        return with_layers(self._examples(texts), self._lacking)

    def _tags(self, blueprint: Blueprint, examples: Sequence[Example]) -> np.ndarray:
        if prompted := blueprint.prompted:
            return blueprint.prompt_ids([prompt_of(x, prompted.column) for x in examples])
        reader = blueprint.tag_reader
        assert reader is not None
        return blueprint.tag_ids([tags_in(example, reader.layer) for example in examples])


def _with_columns(config: Config, examples: Sequence[Example], where: str) -> Config:
    if isinstance(config.condition, Prompted):
        column = prompt_column(examples, config.condition.column, where)
        return config.with_settings({"condition.column": column})
    attributes = config.attributes.found_in(examples, where, needed=True)
    return config.with_settings({"attributes": attributes})


def _whitening(runner: Runner, tokens: DiskTokens) -> Weights:
    width = runner.blueprint.skeleton.abstract.encoder.width
    found = fit_whitening(pooled_features(runner, tokens), width)
    return runner.layout.place_weights(
        {f"encoder/whitening/{name}": hosts.from_first(x) for name, x in found.items()}
    )
