"""Scores held-out text during a run."""

from collections.abc import Sequence

from lvae_jax.base.notices import log
from lvae_jax.evaluation.scores import Scored
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.runner import Runner, Tags
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel.mesh import Layout


class Validator:
    def __init__(
        self, blueprint: Blueprint, layout: Layout, texts: Sequence[str], tags: Tags = None
    ) -> None:
        self._blueprint, self._layout, self._texts = blueprint, layout, texts
        self._tags = tags

    def __call__(self, weights: Weights, progress: float) -> dict[str, float]:
        runner = Runner(self._blueprint, weights, self._layout)
        scores = Scored(runner, self._texts, tags=self._tags).summary()
        log.info(
            f"{progress:4.0%}  scores on {len(self._texts)} sentences: bleu1 {scores['bleu1']:.3f}"
            f"  exact {scores['exact_match']:.0%}  nll {scores['nll']:.2f}  kl {scores['kl']:.1f}"
            f"  active units {scores['active_units']}"
        )
        return scores | {"distinct_sentences": len(set(self._texts))}
