"""The course of a sampler: a frozen model's latents, with the labels that they have."""

import dataclasses
import functools

import numpy as np

from lvae_jax.base.notices import log
from lvae_jax.data.attributes import FREE
from lvae_jax.data.sources import Data, data_name
from lvae_jax.data.splits import stable_sample
from lvae_jax.models.batch import Batch
from lvae_jax.models.config import SamplerConfig
from lvae_jax.models.networks.stacked import BASE
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.distributions.flow import moments
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.model import encoded_examples
from lvae_jax.runtime.stacked_models import StackedRunner
from lvae_jax.training.batches import TaskBatches
from lvae_jax.training.tasks.frozen_base import FrozenBase, validated
from lvae_jax.training.tasks.task import RunContext, TrainingData


class SamplerTask:
    def __init__(
        self, config: SamplerConfig, data: Data, column: str | None, base: FrozenBase
    ) -> None:
        self._base, sampler = base, config.sampler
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

    def resolve_spec(self) -> ModelSpec[SamplerConfig]:
        spec = ModelSpec.stacked(self.config, self._base.spec, {})
        return dataclasses.replace(spec, seen=self._seen)

    def prepare(self, context: RunContext) -> TrainingData:
        spec, layout, values = context.spec, context.layout, self._values
        base = self._base.opened(layout)
        z, checked = encoded_examples(base, self._train), self._held or self._train
        validation = Batch(
            source=encoded_examples(base, checked),
            attributes=self.config.attributes.of(checked),
            weights=np.ones(len(checked), np.float32),
        )
        fitted = {"sampling/moments": moments(z)}
        fitted |= {BASE + name: x for name, x in self._base.weights.items()}
        return TrainingData(
            batches=TaskBatches(
                lambda rows, _: Batch(source=z[rows], attributes=values[rows]),
                np.ones(len(z), int),
                self.config.training,
                layout,
                context.execution.micro_batches,
            ),
            examples=f"{len(z):,} latents",
            validate=functools.partial(_validate, spec, layout, validation),
            criterion="loss",
            held_out=bool(self._held),
            fitted=layout.place_weights(fitted) if context.is_new else {},
        )


def _validate(
    spec: ModelSpec, layout: Layout, batch: Batch, weights: Weights, progress: float
) -> dict[str, float]:
    return validated(StackedRunner(spec, weights, layout), batch, progress)
