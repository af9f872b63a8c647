"""The course of a decoder with codebook features: plain sentences."""

import dataclasses
import functools
from collections.abc import Sequence

from lvae_jax.base.notices import log
from lvae_jax.data.sources import Data
from lvae_jax.data.training_text import read_training_text
from lvae_jax.evaluation.features import feature_scores
from lvae_jax.model.config import FeatureConfig
from lvae_jax.model.feature_model import FeatureRunner
from lvae_jax.model.feature_network import FeatureBlueprint
from lvae_jax.model.resolve import resolve_features
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel import hosts
from lvae_jax.parallel.mesh import Layout
from lvae_jax.training.batches import Batches
from lvae_jax.training.code_start import starting_states
from lvae_jax.training.course import Lessons, Setting
from lvae_jax.training.features import tokenized
from lvae_jax.training.readable import Readable, readable_text, scored_text


class LanguageModelling:
    def __init__(
        self, config: FeatureConfig, data: Data, column: str | None, earlier: bool = False
    ) -> None:
        most = config.training.validation_examples
        self._text, self._earlier = read_training_text(data, column, most, (), earlier), earlier
        self.config, self.sha256 = config, self._text.sha256

    def resolved(self) -> FeatureBlueprint:
        blueprint = resolve_features(self.config, self._text.train)
        blueprint = dataclasses.replace(blueprint, seen=(self._text.seen(),))
        blueprint.skeleton.shapes()  # so that a layer that is not there is named now
        self._readable(blueprint).check(self._text.train.blocks())
        return blueprint

    def lessons(self, setting: Setting) -> Lessons:
        blueprint, layout, training = setting.run.blueprint, setting.layout, self.config.training
        assert isinstance(blueprint, FeatureBlueprint)
        text = readable_text(self._text, self._readable(blueprint))
        scored = scored_text(text, training.validation_examples)
        tokens, started = tokenized(blueprint, text.train)["decoder"], {}
        if setting.is_new:
            read = FeatureRunner(blueprint, setting.weights, layout).activations
            books = self.config.codebooks
            found = starting_states(tokens, read, books.size, training.seed, with_last=False)
            by_site = hosts.from_first(found).swapaxes(0, 1) / books.active  # a sum is then a mean
            sites = zip(blueprint.skeleton.abstract.sites, by_site, strict=True)
            started = layout.place_weights({f"codebooks/{site}/codes": x for site, x in sites})
        parts = setting.execution.micro_batches
        return Lessons(
            batches=Batches(tokens, tokens, training, layout, micro_batches=parts),
            examples=f"{len(tokens):,} sentences",
            validate=functools.partial(_validate, blueprint, layout, scored),
            criterion="nll",
            held_out=bool(text.validation),
            started=started,
        )

    def _readable(self, blueprint: FeatureBlueprint) -> Readable[str]:
        return Readable(blueprint.unreadable, "sentences", self._earlier)


def _validate(
    blueprint: FeatureBlueprint,
    layout: Layout,
    texts: Sequence[str],
    weights: Weights,
    progress: float,
) -> dict[str, float]:
    scores = feature_scores(FeatureRunner(blueprint, weights, layout), texts)
    line = "  ".join(f"{name} {value:.4g}" for name, value in scores.items())
    log.info(f"{progress:4.0%}  scores on {len(texts)} sentences: {line}")
    return scores
