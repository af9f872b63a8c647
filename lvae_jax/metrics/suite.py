"""The eight disentanglement scores. Each lies between 0 and 1, and higher is better.

`codes` are rows by dimensions, and `factors` are whole numbers, rows by factors. `seed` is a number
or a JAX key. All but `summary` work under `jax.jit` and `jax.vmap`.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from lvae_jax.base.settings import checked_seed
from lvae_jax.metrics import votes
from lvae_jax.metrics.arrays import ratio
from lvae_jax.metrics.dci import ROUNDS, dci_scores
from lvae_jax.metrics.information import BINS, information, information_scores
from lvae_jax.metrics.linear_reading import explicitness_scores
from lvae_jax.metrics.score import DRAWS, Score, random_codes
from lvae_jax.metrics.trees import DEPTH
from lvae_jax.metrics.trial import Scores, Trial, prepare

Scalar = Float[Array, ""]
Estimator = Callable[[Trial], Scores]

_ESTIMATORS: dict[str, Estimator] = {
    "z_diff": votes.vote_scores,
    "z_min_var": votes.vote_scores,
    "mig": information_scores,
    "modularity": information_scores,
    "explicitness": explicitness_scores,
    "disentanglement": dci_scores,
    "completeness": dci_scores,
    "informativeness": dci_scores,
}
_NEED_TWO_FACTORS = ("z_diff", "z_min_var", "modularity", "disentanglement")


def z_diff(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How often mean differences within pairs tell which factor the pairs agree on."""
    return _one("z_diff", codes, factors, seed)


def z_min_var(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How often a group's least varying dimension tells which factor it agrees on."""
    return _one("z_min_var", codes, factors, seed)


def mig(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The gap in information between a factor's two best dimensions, over its entropy."""
    return _one("mig", codes, factors, seed)


def modularity(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far each dimension's information concerns one factor alone."""
    return _one("modularity", codes, factors, seed)


def explicitness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The held-out area under the ROC curve of a linear classifier of each factor."""
    return _one("explicitness", codes, factors, seed)


def disentanglement(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far each dimension serves boosted trees for one factor alone."""
    return _one("disentanglement", codes, factors, seed)


def completeness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far boosted trees read each factor from one dimension alone."""
    return _one("completeness", codes, factors, seed)


def informativeness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The held-out accuracy of boosted trees."""
    return _one("informativeness", codes, factors, seed)


def all_scores(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> dict[str, Scalar]:
    """All eight, faster than one by one."""
    found = _all(prepare(codes, factors, seed, varying=2))
    return {name: drawn[0] for name, drawn in found.items()}


def summary(codes: ArrayLike, factors: ArrayLike, seed: int = 0) -> dict[str, Score]:
    """All eight, each with a bootstrap interval and the score of random codes."""
    trial = prepare(codes, factors, checked_seed(seed), varying=2, bootstrap=DRAWS)
    noise = random_codes(np.asarray(trial.codes), np.random.default_rng(seed))
    found, chance = _all(trial), _all(trial._replace(codes=jnp.asarray(noise)))
    return {name: Score.of(found[name], np.asarray(chance[name])[0]) for name in found}


def information_shares(codes: ArrayLike, factors: ArrayLike) -> Float[Array, "latent factors"]:
    """The share of each factor's entropy that each dimension holds."""
    return _shares(prepare(codes, factors, 0, varying=1))


def settings() -> dict[str, int]:
    """The sizes that other implementations must share for their scores to compare."""
    return {
        "bins": BINS,
        "training_votes": votes.TRAINING_VOTES,
        "test_votes": votes.TEST_VOTES,
        "group": votes.GROUP,
        "boosting_rounds": ROUNDS,
        "tree_depth": DEPTH,
        "bootstrap_draws": DRAWS,
    }


def _one(name: str, codes: ArrayLike, factors: ArrayLike, seed: ArrayLike) -> Scalar:
    trial = prepare(codes, factors, seed, varying=1 + (name in _NEED_TWO_FACTORS))
    return _estimate(_ESTIMATORS[name], trial)[name][0]


def _all(trial: Trial) -> Scores:
    found: Scores = {}
    for name, estimator in _ESTIMATORS.items():
        if name not in found:
            found |= _estimate(estimator, trial)
    return {name: found[name] for name in _ESTIMATORS}


@functools.partial(jax.jit, static_argnums=0)
def _estimate(estimator: Estimator, trial: Trial) -> Scores:
    with jax.default_matmul_precision("highest"):  # accelerators would round the counts
        scores = estimator(trial)
    return {name: jnp.where(trial.valid, x.clip(0, 1), jnp.nan) for name, x in scores.items()}


@jax.jit
def _shares(trial: Trial) -> Float[Array, "latent factors"]:
    with jax.default_matmul_precision("highest"):
        return ratio(*information(trial, trial.weights[0]))
