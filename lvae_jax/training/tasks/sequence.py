"""The course of a sequence model: sentences, or premises and their conclusion."""

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.held_out import HeldOut, Row, SplitBy
from lvae_jax.data.on_disk import DiskTexts, DiskTokens
from lvae_jax.data.seen import SeenRows
from lvae_jax.data.sources import Data, data_name, own_validation, stream_examples
from lvae_jax.data.splits import stable_rank, stable_sample
from lvae_jax.data.steps import TYPE_COLUMN, Step, has_premises, steps_of
from lvae_jax.data.task import Task
from lvae_jax.data.tokens import TokenRows
from lvae_jax.models.bottlenecks.codebook import Quantizer
from lvae_jax.models.config import SequenceConfig
from lvae_jax.models.networks.sequence import BOTTLENECK
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.annotators.steps import with_our_types
from lvae_jax.runtime.evaluation.sequences import step_scores
from lvae_jax.runtime.resolve import resolve
from lvae_jax.runtime.sequence_runner import (
    SequenceRunner,
    source_tokens,
    target_tokens,
    unreadable_steps,
)
from lvae_jax.semantics.inference.types import TYPES
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import stored_tokens
from lvae_jax.training.readable import Readable
from lvae_jax.training.tasks.code_start import starting_states
from lvae_jax.training.tasks.task import RunContext, TrainingData

MOST_TYPES = 100


class _Steps:
    """On disk, and read as often as need be."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self.lines = DiskTexts(step.to_line() for step in steps)

    def blocks(self) -> Iterator[list[Step]]:
        return (list(map(Step.from_line, block)) for block in self.lines.blocks())

    def __iter__(self) -> Iterator[Step]:
        return itertools.chain.from_iterable(self.blocks())


class SequenceTask:
    def __init__(
        self, config: SequenceConfig, data: Data, column: str | None, earlier: bool = False
    ) -> None:
        task, steps = _read(config.task, data, column)
        self._held, self._earlier, row = HeldOut(), earlier, functools.partial(_row, task)
        if own := own_validation(data):
            self._train, validation = steps, list(_read(task, own, column)[1])
        else:
            self._held = HeldOut.of(map(row, steps), earlier)
            self._train = _Steps(x for x in steps if row(x) not in self._held)
            validation = [x for x in steps if row(x) in self._held]
        self._validation = stable_sample(validation, config.training.validation_examples, _source)
        most = max(len(step.premises) for step in itertools.chain(steps, validation))
        task = _with_types(task.with_settings({"premises": most}), self._train, data_name(data))
        self.config, self.sha256 = config.with_settings({"task": task}), self._train.lines.sha256

    def resolve_spec(self) -> ModelSpec[SequenceConfig]:
        task = self.config.task
        texts = DiskTexts(
            x for step in self._train for x in (*task.inputs(step), task.target(step))
        )
        by: SplitBy = "premises" if task.source == "premises" else "text"
        seen = SeenRows.of((_row(task, step) for step in self._train), by, self._held)
        spec = dataclasses.replace(resolve(self.config, texts), seen=(seen,))
        self._readable(spec).check(self._train.blocks())
        return spec

    def prepare(self, context: RunContext) -> TrainingData:
        spec, layout, training = context.spec, context.layout, self.config.training
        readable = self._readable(spec)
        train = _Steps(readable.training(self._train.blocks()))
        validation, count = readable.validation(self._validation), len(train.lines)
        scored = validation or stable_sample(train, training.validation_examples, _source)
        blocks = (self._tokenized(spec, steps) for steps in train.blocks())
        source, target = stored_tokens(self.config.sides, blocks, count).values()
        runner = SequenceRunner(spec, context.weights, layout)
        parts, wide = context.execution.micro_batches, spec.wide_sides
        return TrainingData(
            batches=Batches(source, target, training, layout, micro_batches=parts, packable=wide),
            examples=f"{count:,} {readable.noun}",
            validate=functools.partial(_validate, spec, layout, scored),
            criterion="nll",
            held_out=bool(validation),
            started=_first_codes(runner, source) if context.is_new else {},
        )

    def _readable(self, spec: ModelSpec[SequenceConfig]) -> Readable[Step]:
        noun = "sentences" if self.config.task.source == "text" else "steps of inference"
        return Readable(functools.partial(unreadable_steps, spec), noun, self._earlier)

    def _tokenized(
        self, spec: ModelSpec[SequenceConfig], steps: list[Step]
    ) -> dict[Side, TokenRows]:
        dropped = round(1000 * self.config.task.type_dropout)
        read = [
            x._replace(type=None) if stable_rank(x.to_line()) % 1000 < dropped else x for x in steps
        ]
        return {"encoder": source_tokens(spec, read), "decoder": target_tokens(spec, steps)}


def _row(task: Task, step: Step) -> Row:
    return Row(step.premises, (step.conclusion,) if task.source == "premises" else ())


def _source(step: Step) -> str:
    return " ".join(sorted(step.premises))


def _read(task: Task, data: Data, column: str | None) -> tuple[Task, _Steps]:
    examples = stream_examples(data, column=column)
    examples, name = itertools.chain([first := next(examples)], examples), data_name(data)
    if task.source == "text" or (task.source == "auto" and not has_premises(first)):
        steps = _Steps(Step((example.text,), example.text) for example in examples)
        return task.with_settings({"source": "text"}), steps
    typed = task.type_as != "none"
    steps = _Steps(steps_of(examples, task.type_column if typed else None, name))
    if typed and not any(step.type for step in steps):
        if task.type_column != TYPE_COLUMN:
            raise InputError(f"{name}: has no column {task.type_column!r} (task.type_column)")
        if any(len(step.premises) == 2 for step in steps):
            log.info(f"{name} has no inference types, so they are model-labelled")
            steps = _Steps(step for block in steps.blocks() for step in with_our_types(block))
    return task.with_settings({"source": "premises"}), steps


def _with_types(task: Task, steps: _Steps, name: str) -> Task:
    counts = Counter(step.type for step in steps if step.type)
    if len(counts) > MOST_TYPES:
        raise InputError(f"{name}: has {len(counts):,} types, but the limit is {MOST_TYPES}")
    if task.type_as != "none" and not counts:
        log.info("no step has two premises or a type, so the model learns without types")
        return task.with_settings({"type_as": "none", "types": ()})
    types = [x for x in TYPES if x in counts] + sorted(counts.keys() - set(TYPES))
    return task.with_settings({"types": types})


def _first_codes(runner: SequenceRunner, tokens: DiskTokens) -> Weights:
    if not isinstance(quantizer := runner.spec.module.abstract.bottleneck, Quantizer):
        return {}
    seed = runner.spec.config.training.seed
    states = starting_states(tokens, runner.states, quantizer.config.size, seed)
    first = quantizer.started(hosts.from_first(states))
    return runner.layout.place_weights({BOTTLENECK + name: x for name, x in first.items()})


def _validate(
    spec: ModelSpec[SequenceConfig],
    layout: Layout,
    steps: Sequence[Step],
    weights: Weights,
    progress: float,
) -> dict[str, float]:
    scores = step_scores(SequenceRunner(spec, weights, layout), steps)
    shown = ("bleu1", "exact_match", "nll", "code_usage", "code_perplexity")
    line = "  ".join(f"{name} {scores[name]:.4g}" for name in shown if name in scores)
    log.info(f"{progress:4.0%}  scores on {len(steps)} examples: {line}")
    return scores
