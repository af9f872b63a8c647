"""Scores held-out text during a run, and says in plain words when the posterior collapses."""

from collections.abc import Mapping, Sequence

from lvae_jax.base.notices import log
from lvae_jax.evaluation.scores import Scored
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.runner import Runner, Tags
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel.mesh import Layout

LEAST_NATS = 0.1
_EARLIEST_VERDICT = 0.2  # of the run: every decoder ignores the latent at first


class Validator:
    def __init__(
        self, blueprint: Blueprint, layout: Layout, texts: Sequence[str], tags: Tags = None
    ) -> None:
        self._blueprint, self._layout, self._texts = blueprint, layout, texts
        self._tags, self._warned = tags, False

    def __call__(self, weights: Weights, progress: float) -> dict[str, float]:
        runner = Runner(self._blueprint, weights, self._layout)
        scores = Scored(runner, self._texts, tags=self._tags).summary()
        log.info(
            f"{progress:4.0%}  scores on {len(self._texts)} sentences: bleu1 {scores['bleu1']:.3f}"
            f"  exact {scores['exact_match']:.0%}  nll {scores['nll']:.2f}  kl {scores['kl']:.1f}"
            f"  active units {scores['active_units']}"
        )
        judged = progress >= _EARLIEST_VERDICT and len(set(self._texts)) > 1
        sign = collapse_sign(scores) if judged else None
        if sign and not self._warned:
            log.warning(
                f"the posterior has collapsed: {sign}, so different sentences will decode alike. "
                "Lower terms.kl.beta, raise terms.kl.threshold or train for longer"
            )
        self._warned = sign is not None
        return scores


def collapse_sign(scores: Mapping[str, float]) -> str | None:
    if scores["kl"] < LEAST_NATS:
        return f"the latent carries almost nothing (KL {scores['kl']:.3f} nats)"
    if scores["active_units"] == 0:
        return "no latent dimension varies between sentences"
    if abs(scores["shuffled_nll"] - scores["nll"]) < LEAST_NATS:
        return "the decoder ignores the latent (another sentence's serves it as well)"
    return None
