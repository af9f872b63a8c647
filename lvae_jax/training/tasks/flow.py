"""The course of a flow: a frozen model's latents, each with the place where it should land."""

import dataclasses
import functools
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from lvae_jax.data.buckets import Rows
from lvae_jax.data.seen import Seen
from lvae_jax.models.batch import Batch
from lvae_jax.models.config import FlowConfig
from lvae_jax.models.losses.flow_targets import Goals, Target
from lvae_jax.models.networks.stacked import BASE, TABLES, Tables
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.distributions.flow import fit_flow, moments
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.autoencoder_runner import Latents
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.stacked_models import StackedRunner
from lvae_jax.training.batches import TaskBatches
from lvae_jax.training.tasks.frozen_base import FrozenBase, validated
from lvae_jax.training.tasks.task import RunContext, TrainingData

Pairs = tuple[Latents, Goals]


class FlowData(NamedTuple):
    train: Pairs
    validation: Pairs | None
    goal_moments: np.ndarray
    tables: dict[str, np.ndarray]
    facts: dict[str, float]
    """Logged with each validation."""


class FlowDataset(Protocol):
    """What one kind of target takes from the data."""

    @property
    def target(self) -> Target:
        """With all that the data decides filled in."""

    def identity(self) -> Any:
        """JSON that differs for different data."""

    def tables(self, latent: int) -> Tables: ...

    def material(self, base: Model, seed: int) -> FlowData: ...


class FlowTask:
    def __init__(
        self, config: FlowConfig, base: FrozenBase, dataset: FlowDataset, seen: Seen
    ) -> None:
        self.config = config.with_settings({"target": dataset.target})
        self._base, self._dataset, self._seen = base, dataset, seen
        self.sha256 = base.sha256(dataset.identity())

    def resolve_spec(self) -> ModelSpec[FlowConfig]:
        base = self._base.spec
        tables = self._dataset.tables(base.module.abstract.bottleneck.size)
        return dataclasses.replace(ModelSpec.stacked(self.config, base, tables), seen=self._seen)

    def prepare(self, context: RunContext) -> TrainingData:
        spec, layout, training = context.spec, context.layout, self.config.training
        found = self._dataset.material(self._base.opened(layout), training.seed)
        count = len(found.train[0])

        def examples(rows: Rows, length: int) -> Batch:
            return Batch(*jax.tree.map(lambda x: x[rows], found.train))

        start = fit_flow(
            self.config.flow, moments(found.train[0]), found.goal_moments, training.seed
        )
        groups: dict[str, Any] = {"flow/": start, TABLES: found.tables, BASE: self._base.weights}
        fitted = {prefix + name: x for prefix, own in groups.items() for name, x in own.items()}
        parts = context.execution.micro_batches
        return TrainingData(
            batches=TaskBatches(examples, np.ones(count, int), training, layout, parts),
            examples=f"{count:,} latents",
            validate=functools.partial(_validate, spec, layout, found),
            criterion="loss",
            held_out=found.validation is not None,
            fitted=layout.place_weights(fitted) if context.is_new else {},
        )


def _validate(
    spec: ModelSpec, layout: Layout, found: FlowData, weights: Weights, progress: float
) -> dict[str, float]:
    runner, (x, goals) = StackedRunner(spec, weights, layout), found.validation or found.train
    batch = Batch(x, goals, np.ones(len(x), np.float32))
    return validated(runner, batch, progress, inverse_error=runner.inverse_error(x)) | found.facts
