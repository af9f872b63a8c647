"""Scores held-out text during a run."""

from collections.abc import Sequence

from lvae_jax.base.notices import log
from lvae_jax.models.config import Config
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.autoencoder_runner import AutoencoderRunner
from lvae_jax.runtime.evaluation.scores import Scored
from lvae_jax.runtime.text_rows import NO_TEXT, TextRows


class Validator:
    def __init__(
        self,
        spec: ModelSpec[Config],
        layout: Layout,
        texts: Sequence[str],
        known: TextRows = NO_TEXT,
    ) -> None:
        self._blueprint, self._layout, self._texts = spec, layout, texts
        self._known = known

    def __call__(self, weights: Weights, progress: float) -> dict[str, float]:
        runner = AutoencoderRunner(self._blueprint, weights, self._layout)
        scores = Scored(runner, self._texts, known=self._known).summary()
        log.info(
            f"{progress:4.0%}  scores on {len(self._texts)} sentences: bleu1 {scores['bleu1']:.3f}"
            f"  exact {scores['exact_match']:.0%}  nll {scores['nll']:.2f}  kl {scores['kl']:.1f}"
            f"  active units {scores['active_units']}"
        )
        return scores | {"distinct_sentences": len(set(self._texts))}
