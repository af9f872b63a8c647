"""The course of a flow: a frozen model's latents, each with the place where it should land."""

import dataclasses
import functools
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from lvae_jax.data.buckets import Rows
from lvae_jax.data.seen import Seen
from lvae_jax.distributions.flow import fit_flow, moments
from lvae_jax.heads.head import TaskBatch
from lvae_jax.model.config import FlowConfig
from lvae_jax.model.flow_blueprint import BASE, TABLES, FlowBlueprint, Tables
from lvae_jax.model.flow_model import FlowRunner
from lvae_jax.model.model import Model
from lvae_jax.model.runner import Latents
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.flow_targets import Goals, Target
from lvae_jax.parallel.mesh import Layout
from lvae_jax.training.batches import TaskBatches
from lvae_jax.training.course import Lessons, Setting
from lvae_jax.training.over_base import Base, validated

Pairs = tuple[Latents, Goals]


class Material(NamedTuple):
    train: Pairs
    validation: Pairs | None
    goal_moments: np.ndarray
    tables: dict[str, np.ndarray]
    facts: dict[str, float]
    """Logged with each validation."""


class Syllabus(Protocol):
    """What one kind of target takes from the data."""

    @property
    def target(self) -> Target:
        """With all that the data decides filled in."""

    def identity(self) -> Any:
        """JSON that differs for different data."""

    def tables(self, latent: int) -> Tables: ...

    def material(self, base: Model, seed: int) -> Material: ...


class Flowing:
    def __init__(self, config: FlowConfig, base: Base, syllabus: Syllabus, seen: Seen) -> None:
        self.config = config.with_settings({"target": syllabus.target})
        self._base, self._syllabus, self._seen = base, syllabus, seen
        self.sha256 = base.sha256(syllabus.identity())

    def resolved(self) -> FlowBlueprint:
        base = self._base.blueprint
        tables = self._syllabus.tables(base.skeleton.abstract.bottleneck.size)
        return dataclasses.replace(FlowBlueprint.over(base, self.config, tables), seen=self._seen)

    def lessons(self, setting: Setting) -> Lessons:
        blueprint, layout, training = setting.run.blueprint, setting.layout, self.config.training
        assert isinstance(blueprint, FlowBlueprint)
        found = self._syllabus.material(self._base.opened(layout), training.seed)
        count = len(found.train[0])

        def examples(rows: Rows, length: int) -> Pairs:
            return jax.tree.map(lambda x: x[rows], found.train)

        start = fit_flow(
            self.config.flow, moments(found.train[0]), found.goal_moments, training.seed
        )
        groups: dict[str, Any] = {"flow/": start, TABLES: found.tables, BASE: self._base.weights}
        fitted = {prefix + name: x for prefix, own in groups.items() for name, x in own.items()}
        parts = setting.execution.micro_batches
        return Lessons(
            batches=TaskBatches(examples, np.ones(count, int), training, layout, parts),
            examples=f"{count:,} latents",
            validate=functools.partial(_validate, blueprint, layout, found),
            criterion="loss",
            held_out=found.validation is not None,
            fitted=layout.place_weights(fitted) if setting.is_new else {},
        )


def _validate(
    blueprint: FlowBlueprint, layout: Layout, found: Material, weights: Weights, progress: float
) -> dict[str, float]:
    runner, (x, goals) = FlowRunner(blueprint, weights, layout), found.validation or found.train
    batch = TaskBatch(x, goals, np.ones(len(x), np.float32))
    return validated(runner, batch, progress, inverse_error=runner.inverse_error(x)) | found.facts
