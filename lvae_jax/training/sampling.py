"""The course of a sampler: a frozen model's latents, with the labels that they have."""

import dataclasses
import functools

import numpy as np

from lvae_jax.base.notices import log
from lvae_jax.data.attributes import FREE
from lvae_jax.data.sources import Data, data_name
from lvae_jax.data.splits import stable_sample
from lvae_jax.distributions.flow import moments
from lvae_jax.heads.head import TaskBatch
from lvae_jax.model.config import SamplerConfig
from lvae_jax.model.flow_blueprint import BASE
from lvae_jax.model.flow_model import FlowRunner
from lvae_jax.model.model import encoded_examples
from lvae_jax.model.sampler_model import SamplerBlueprint
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel.mesh import Layout
from lvae_jax.training.batches import TaskBatches
from lvae_jax.training.course import Lessons, Setting
from lvae_jax.training.over_base import Base, validated


class SamplerCourse:
    def __init__(
        self, config: SamplerConfig, data: Data, column: str | None, earlier: bool = False
    ) -> None:
        self._base, sampler = Base(config.base, earlier), config.sampler
        train, held, self._seen = self._base.split(data, column)
        self._train = stable_sample(train, config.examples, lambda x: x.text)
        self._held = stable_sample(held, config.training.validation_examples, lambda x: x.text)
        attributes = config.attributes.found_in(
            self._train, data_name(data), needed=sampler.needs_attributes
        )
        self.config = config.with_settings({"attributes": attributes})
        self._values = attributes.taught(self._train)
        if not sampler.reads_unlabelled:
            rows = np.flatnonzero((self._values != FREE).any(axis=1))
            self._train, self._values = [self._train[row] for row in rows], self._values[rows]
        self.sha256 = self._base.sha256([[x.text for x in self._train], self._values.tolist()])
        log.info(f"attributes: {', '.join(attributes.columns) or 'none'}")

    def resolved(self) -> SamplerBlueprint:
        blueprint = SamplerBlueprint.over(self._base.blueprint, self.config, {})
        return dataclasses.replace(blueprint, seen=self._seen)

    def lessons(self, setting: Setting) -> Lessons:
        blueprint, layout, values = setting.run.blueprint, setting.layout, self._values
        assert isinstance(blueprint, SamplerBlueprint)
        base = self._base.opened(layout)
        z, checked = encoded_examples(base, self._train), self._held or self._train
        validation = TaskBatch(
            encoded_examples(base, checked),
            self.config.attributes.of(checked),
            np.ones(len(checked), np.float32),
        )
        fitted = {"sampling/moments": moments(z)}
        fitted |= {BASE + name: x for name, x in self._base.weights.items()}
        return Lessons(
            batches=TaskBatches(
                lambda rows, _: (z[rows], values[rows]),
                np.ones(len(z), int),
                self.config.training,
                layout,
                setting.execution.micro_batches,
            ),
            examples=f"{len(z):,} latents",
            validate=functools.partial(_validate, blueprint, layout, validation),
            criterion="loss",
            held_out=bool(self._held),
            fitted=layout.place_weights(fitted) if setting.is_new else {},
        )


def _validate(
    blueprint: SamplerBlueprint, layout: Layout, batch: TaskBatch, weights: Weights, progress: float
) -> dict[str, float]:
    return validated(FlowRunner(blueprint, weights, layout), batch, progress)
