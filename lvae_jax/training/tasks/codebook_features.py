"""The course of a decoder with codebook features: plain sentences."""

import dataclasses
import functools
from collections.abc import Sequence

from lvae_jax.base.notices import log
from lvae_jax.data.sources import Data
from lvae_jax.data.training_text import read_training_text
from lvae_jax.models.config import FeatureConfig
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.evaluation.features import feature_scores
from lvae_jax.runtime.feature_model import FeatureRunner
from lvae_jax.runtime.resolve import resolve
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import tokenized
from lvae_jax.training.readable import Readable, readable_text, scored_text
from lvae_jax.training.tasks.code_start import starting_states
from lvae_jax.training.tasks.task import RunContext, TrainingData


class CodebookFeatureTask:
    def __init__(
        self, config: FeatureConfig, data: Data, column: str | None, earlier: bool = False
    ) -> None:
        most = config.training.validation_examples
        self._text, self._earlier = read_training_text(data, column, most, (), earlier), earlier
        self.config, self.sha256 = config, self._text.sha256

    def resolve_spec(self) -> ModelSpec[FeatureConfig]:
        spec = resolve(self.config, self._text.train)
        spec = dataclasses.replace(spec, seen=(self._text.seen(),))
        spec.module.shapes()  # so that a layer that is not there is named now
        self._readable(spec).check(self._text.train.blocks())
        return spec

    def prepare(self, context: RunContext) -> TrainingData:
        spec, layout, training = context.spec, context.layout, self.config.training
        text = readable_text(self._text, self._readable(spec))
        scored = scored_text(text, training.validation_examples)
        tokens, started = tokenized(spec, text.train)["decoder"], {}
        if context.is_new:
            read = FeatureRunner(spec, context.weights, layout).activations
            books = self.config.codebooks
            found = starting_states(tokens, read, books.size, training.seed, with_last=False)
            by_site = hosts.from_first(found).swapaxes(0, 1) / books.active  # a sum is then a mean
            sites = zip(spec.module.abstract.sites, by_site, strict=True)
            started = layout.place_weights({f"codebooks/{site}/codes": x for site, x in sites})
        parts = context.execution.micro_batches
        return TrainingData(
            batches=Batches(tokens, tokens, training, layout, micro_batches=parts),
            examples=f"{len(tokens):,} sentences",
            validate=functools.partial(_validate, spec, layout, scored),
            criterion="nll",
            held_out=bool(text.validation),
            started=started,
        )

    def _readable(self, spec: ModelSpec[FeatureConfig]) -> Readable[str]:
        return Readable(spec.unreadable, "sentences", self._earlier)


def _validate(
    spec: ModelSpec[FeatureConfig],
    layout: Layout,
    texts: Sequence[str],
    weights: Weights,
    progress: float,
) -> dict[str, float]:
    scores = feature_scores(FeatureRunner(spec, weights, layout), texts)
    line = "  ".join(f"{name} {value:.4g}" for name, value in scores.items())
    log.info(f"{progress:4.0%}  scores on {len(texts)} sentences: {line}")
    return scores
