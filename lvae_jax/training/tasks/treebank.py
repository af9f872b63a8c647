"""The training task of a tagger or a parser: a treebank, read once by a frozen backbone."""

import functools
import hashlib
import json
from collections.abc import Sequence

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import ProgressLogger, log
from lvae_jax.data.streaming import DiskArray, RowIndices, row_blocks
from lvae_jax.metrics.text import bracket_scores, span_scores
from lvae_jax.models.batch import Batch
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.spec import ModelSpec
from lvae_jax.models.word_heads import ChartHead, TreebankSentence, WordHead
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.annotators.labeller import Features, Labeller, most_words, padded_words
from lvae_jax.runtime.initialization import resolve
from lvae_jax.runtime.runner import Runner
from lvae_jax.training.batches import TaskBatches
from lvae_jax.training.preprocessing import cached_rows, encoder_identity
from lvae_jax.training.tasks.task import RunContext, TrainingData


class TreebankTask:
    def __init__(
        self,
        config: TaskConfig,
        train: Sequence[TreebankSentence],
        validation: Sequence[TreebankSentence],
    ) -> None:
        assert isinstance(config.head, WordHead)
        self.config, self._head = config, config.head
        self._train, self._validation = train, validation
        stored = json.dumps([(tree.to_json(), roles.to_json()) for tree, roles in train])
        self.sha256 = hashlib.sha256(stored.encode()).hexdigest()

    def resolve_spec(self) -> ModelSpec[TaskConfig]:
        spec = resolve(self.config, [" ".join(x.roles.words) for x in self._train])
        for sentence in (*self._train, *self._validation):
            if not 0 < (count := len(sentence.roles.words)) <= most_words(spec):
                raise InputError(
                    f"a sentence has {count} words, but must have from 1 to {most_words(spec)}"
                )
        return spec

    def prepare(self, context: RunContext) -> TrainingData:
        spec, layout = context.spec, context.layout
        labeller = Labeller(Runner(spec, context.weights, layout))
        stored = _word_features(labeller, [x.roles.words for x in self._train])
        lengths = np.array([len(x.roles.words) for x in self._train])
        starts = lengths.cumsum() - lengths

        def examples(rows: RowIndices, length: int) -> Batch:
            features = [stored[starts[row] : starts[row] + lengths[row]] for row in rows]
            random = np.random.default_rng(rows)  # which differ from epoch to epoch
            gold = [self._train[row] for row in rows]
            return Batch(padded_words(features, length), self._head.targets(gold, length, random))

        held_out = labeller.features([x.roles.words for x in self._validation])
        parts = context.execution.micro_batches
        return TrainingData(
            batches=TaskBatches(examples, lengths, self.config.training, layout, parts),
            examples=f"{len(self._train):,} sentences",
            validate=functools.partial(self._validate, labeller.runner, held_out),
            criterion="error",
            held_out=True,
        )

    def _validate(
        self, first: Runner[TaskConfig], features: Features, weights: Weights, progress: float
    ) -> dict[str, float]:
        labeller = Labeller(Runner(first.spec, weights, first.layout))
        trees, roles = zip(*self._validation, strict=True)
        sentences = [own.words for own in roles]
        if isinstance(self._head, ChartHead):
            scores = bracket_scores(labeller.trees(sentences, features), trees)
        else:
            predicates = [[frame.predicate for frame in own] for own in roles]
            scores = span_scores(labeller.roles(sentences, features, predicates), roles)
        log.info(f"{progress:4.0%}  F1 on {len(sentences):,} sentences: {scores['f1']:.1f}")
        return {**scores, "error": 100 - scores["f1"]}


def _word_features(labeller: Labeller, sentences: Sequence[Sequence[str]]) -> DiskArray:
    """One row a word, in float16."""
    spec, tally = labeller.runner.spec, ProgressLogger("encoded", len(sentences))
    encoder = spec.module.abstract.encoder
    facts = [*encoder_identity(spec), spec.tokenizers["encoder"].to_json(), sentences]
    return cached_rows(
        hashlib.sha256(json.dumps(facts).encode()).hexdigest(),
        np.float16,
        (sum(map(len, sentences)), len(encoder.states) * encoder.backbone.architecture.width),
        (
            np.concatenate(labeller.features(sentences[x], tally))
            for x in row_blocks(len(sentences))
        ),
    )
