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
from lvae_jax.metrics import estimators
from lvae_jax.metrics.arrays import safe_divide
from lvae_jax.metrics.estimators import (
    BINS,
    BOOSTING_ROUNDS,
    TREE_DEPTH,
    dci_scores,
    explicitness_scores,
    factor_information,
    information_scores,
)
from lvae_jax.metrics.factors import FactorData, ScoreDraws, prepare_factor_data
from lvae_jax.metrics.score import DRAWS, Score, random_codes

Scalar = Float[Array, ""]
Estimator = Callable[[FactorData], ScoreDraws]

_ESTIMATORS: dict[str, Estimator] = {
    "z_diff": estimators.vote_scores,
    "z_min_var": estimators.vote_scores,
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
    return _single_score("z_diff", codes, factors, seed)


def z_min_var(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How often a group's least varying dimension tells which factor it agrees on."""
    return _single_score("z_min_var", codes, factors, seed)


def mig(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The gap in information between a factor's two best dimensions, over its entropy."""
    return _single_score("mig", codes, factors, seed)


def modularity(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far each dimension's information concerns one factor alone."""
    return _single_score("modularity", codes, factors, seed)


def explicitness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The held-out area under the ROC curve of a linear classifier of each factor."""
    return _single_score("explicitness", codes, factors, seed)


def disentanglement(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far each dimension serves boosted trees for one factor alone."""
    return _single_score("disentanglement", codes, factors, seed)


def completeness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """How far boosted trees read each factor from one dimension alone."""
    return _single_score("completeness", codes, factors, seed)


def informativeness(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> Scalar:
    """The held-out accuracy of boosted trees."""
    return _single_score("informativeness", codes, factors, seed)


def all_scores(codes: ArrayLike, factors: ArrayLike, seed: ArrayLike = 0) -> dict[str, Scalar]:
    """All eight, faster than one by one."""
    found = _all_score_draws(prepare_factor_data(codes, factors, seed, varying=2))
    return {name: drawn[0] for name, drawn in found.items()}


def summary(codes: ArrayLike, factors: ArrayLike, seed: int = 0) -> dict[str, Score]:
    """All eight, each with a bootstrap interval and the score of random codes."""
    trial = prepare_factor_data(codes, factors, checked_seed(seed), varying=2, bootstrap=DRAWS)
    noise = random_codes(np.asarray(trial.codes), np.random.default_rng(seed))
    found, chance = (
        _all_score_draws(trial),
        _all_score_draws(trial._replace(codes=jnp.asarray(noise))),
    )
    return {name: Score.of(found[name], np.asarray(chance[name])[0]) for name in found}


def information_shares(codes: ArrayLike, factors: ArrayLike) -> Float[Array, "latent factors"]:
    """The share of each factor's entropy that each dimension holds."""
    return _shares(prepare_factor_data(codes, factors, 0, varying=1))


def estimator_settings() -> dict[str, int]:
    """The sizes that other implementations must share for their scores to compare."""
    return {
        "bins": BINS,
        "training_votes": estimators.TRAINING_VOTES,
        "test_votes": estimators.TEST_VOTES,
        "group": estimators.GROUP_SIZE,
        "boosting_rounds": BOOSTING_ROUNDS,
        "tree_depth": TREE_DEPTH,
        "bootstrap_draws": DRAWS,
    }


def _single_score(name: str, codes: ArrayLike, factors: ArrayLike, seed: ArrayLike) -> Scalar:
    trial = prepare_factor_data(codes, factors, seed, varying=1 + (name in _NEED_TWO_FACTORS))
    return _estimate(_ESTIMATORS[name], trial)[name][0]


def _all_score_draws(trial: FactorData) -> ScoreDraws:
    found: ScoreDraws = {}
    for name, estimator in _ESTIMATORS.items():
        if name not in found:
            found |= _estimate(estimator, trial)
    return {name: found[name] for name in _ESTIMATORS}


@functools.partial(jax.jit, static_argnums=0)
def _estimate(estimator: Estimator, trial: FactorData) -> ScoreDraws:
    with jax.default_matmul_precision("highest"):  # accelerators would round the counts
        scores = estimator(trial)
    return {name: jnp.where(trial.valid, x.clip(0, 1), jnp.nan) for name, x in scores.items()}


@jax.jit
def _shares(trial: FactorData) -> Float[Array, "latent factors"]:
    with jax.default_matmul_precision("highest"):
        return safe_divide(*factor_information(trial, trial.weights[0]))
