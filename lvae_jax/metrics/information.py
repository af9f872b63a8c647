"""Scores of the mutual information between binned dimensions and factors."""

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Float

from lvae_jax.metrics.arrays import binned_sums, mean_where, ratio, within_one
from lvae_jax.metrics.trial import Scores, Trial

BINS = 20
_ROUNDING = 1e-6  # information below this many nats is float32's noise


def information(
    trial: Trial, weights: Float[Array, " rows"]
) -> tuple[Float[Array, "latent factors"], Float[Array, " factors"]]:
    """In nats: each dimension's information about each factor, and each factor's entropy."""
    position = (within_one(trial.codes)[0] + 1) * (BINS / 2)
    # The margin keeps a value that lies on an edge in the bin above it.
    bins = jnp.clip((position + 1e-5).astype(jnp.int32), 0, BINS - 1)
    member = trial.labels.member.astype(jnp.float32)
    joint = binned_sums(bins, BINS, trial.labels.one_hot * weights[:, None]) / weights.sum()
    of_value, of_bin = joint[0].sum(axis=0), (joint @ member[:, :1])
    terms = joint * jnp.log(
        ratio(jnp.where(joint > 0, joint, of_bin * of_value), of_bin * of_value, 1)
    )
    shared = terms.sum(axis=1) @ member
    return jnp.where(shared > _ROUNDING, shared, 0), entr(of_value) @ member


def information_scores(trial: Trial) -> Scores:
    varies = trial.labels.varies

    def score(weights: Array) -> Scores:
        shared, entropy = information(trial, weights)
        best, second = jax.lax.top_k(jnp.pad(shared.T, ((0, 0), (0, 1))), 2)[0].T
        top = shared.max(axis=1) ** 2
        stray = ratio((shared**2).sum(axis=1) - top, top * (varies.sum() - 1), 1)
        return {
            "mig": mean_where(ratio(best - second, entropy), varies),
            "modularity": (1 - stray).mean(),
        }

    return jax.lax.map(score, trial.weights)
