"""How well a linear model reads each factor from the codes (Ridgeway and Mozer 2018)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import dense_ranks, mean_where, ratio, standardized
from lvae_jax.metrics.trial import Labels, Scores, Trial


def explicitness_scores(trial: Trial) -> Scores:
    features = standardized(trial.codes, trial.train)
    model = logistic.fit(features[trial.train], trial.labels.of(trial.train))
    labels = trial.labels.of(trial.test)
    ranks = dense_ranks(_log_probabilities(model(features[trial.test]), labels))
    columns, positive = jnp.arange(ranks.shape[1]), labels.one_hot

    def score(weights: Array) -> Scores:
        """The area under a ROC curve is the chance that a positive outranks a negative."""
        positives, negatives = weights[:, None] * positive, weights[:, None] * (1 - positive)
        at_rank = jnp.zeros_like(negatives).at[ranks, columns].add(negatives)
        below = (at_rank.cumsum(axis=0) - at_rank / 2)[ranks, columns]
        pairs = positives.sum(axis=0) * negatives.sum(axis=0)
        scored = labels.member.T & (pairs > 0)
        by_factor = mean_where(ratio((positives * below).sum(axis=0), pairs), scored)
        return {"explicitness": mean_where(by_factor, scored.any(axis=1), 0.5)}

    return jax.lax.map(score, trial.weights[:, trial.test])


def _log_probabilities(logits: Array, labels: Labels) -> Array:
    """Made without the true labels, whose rounding would break ties in their own favour."""

    def log_total(columns: Array) -> Array:
        return jax.nn.logsumexp(logits, axis=1, where=columns)

    return logits - jax.lax.map(log_total, labels.member.T).T[:, labels.owner]
