"""Disentanglement, completeness and informativeness (Eastwood and Williams 2018).

Each factor is predicted by gradient boosting with scikit-learn's default settings and leaf rule.
"""

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Bool, Float

from lvae_jax.metrics import logistic, trees
from lvae_jax.metrics.arrays import mean_where, ratio
from lvae_jax.metrics.trial import COLUMN_BLOCK, Scores, Trial

ROUNDS, RATE = 100, 0.1
_LEAST_PRIOR = 1e-7

Importance = Float[Array, "draws factors latent"]
Boosted = tuple[Float[Array, "columns rows"], Importance]


def dci_scores(trial: Trial) -> Scores:
    weights, varies = trial.weights, trial.labels.varies
    logits, importance = _boost(trial, weights[:, trial.train])
    importance = ratio(importance, importance.sum(axis=2, keepdims=True)) * varies[:, None]
    right = logistic.correct(logits.T[trial.test], trial.labels.of(trial.test))
    accuracy = weights[:, trial.test] @ right.astype(jnp.float32) / len(right)
    return {
        "disentanglement": _concentration(importance.swapaxes(1, 2), varies.sum()),
        "completeness": _concentration(importance, importance.shape[2]),
        "informativeness": mean_where(accuracy, varies),
    }


def _concentration(importance: Float[Array, "draws sets members"], members: Array | int) -> Array:
    """One less the entropy of each set's shares, averaged by the sets' importance."""
    totals = importance.sum(axis=2)
    entropy = entr(ratio(importance, totals[..., None])).sum(axis=2)
    return ratio((totals * (1 - ratio(entropy, jnp.log(members)))).sum(axis=1), totals.sum(axis=1))


def _boost(trial: Trial, weights: Float[Array, "draws train"]) -> Boosted:
    labels, binned = trial.labels.of(trial.train), trees.Binned.of(trial.codes, trial.train)
    truth, block = labels.one_hot.T, min(COLUMN_BLOCK, len(labels.member))
    live = labels.used & labels.varies[labels.owner]
    shrink = RATE * (1 - 1 / labels.sizes[labels.owner]).astype(jnp.float32)

    def one_round(state: Boosted, key: Array) -> tuple[Boosted, None]:
        chance = jnp.exp(logistic.log_softmax(state[0].T[trial.train], labels)).T
        chance = jnp.where(live[:, None], chance, truth)

        def one_block(index: Array, state: Boosted) -> Boosted:
            columns = index * block + jnp.arange(block)
            p = chance[columns]
            residuals = truth[columns] - p
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, columns)
            grown = trees.grow(binned, residuals, keys)
            in_leaf = grown.leaves[:, None] == jnp.arange(2**trees.DEPTH)[:, None]
            trained = in_leaf[..., trial.train]
            sums = [jnp.where(trained, x[:, None], 0).sum(axis=2) for x in (residuals, p * (1 - p))]
            steps = shrink[columns, None] * ratio(sums[0], sums[1])
            moved = state[0].at[columns].add(jnp.take_along_axis(steps, grown.leaves, axis=1))
            places = slice(None), labels.owner[columns, None], grown.dimensions
            return moved, state[1].at[places].add(_gains(trained, residuals, weights))

        blocks = -(-labels.used.sum() // block)  # spare columns cost nothing
        return jax.lax.fori_loop(0, blocks, one_block, state), None

    prior = jnp.log(jnp.maximum(truth.mean(axis=1, keepdims=True), _LEAST_PRIOR))
    start = (
        jnp.broadcast_to(prior, (len(prior), len(trial.codes))),
        jnp.zeros((len(weights), labels.columns.shape[1], trial.codes.shape[1]), jnp.float32),
    )
    return jax.lax.scan(one_round, start, jax.random.split(trial.key, ROUNDS))[0]


def _gains(
    in_leaf: Bool[Array, "trees leaves train"],
    residuals: Float[Array, "trees train"],
    weights: Float[Array, "draws train"],
) -> Float[Array, "draws trees splits"]:
    """What each split gains on each draw of the rows."""
    terms = jnp.stack([residuals, jnp.ones_like(residuals)])[:, :, None] * in_leaf
    sums, gains = jnp.einsum("xtlr,dr->xdtl", terms, weights), []
    for _ in range(trees.DEPTH):
        left, sums = sums[..., ::2], sums[..., ::2] + sums[..., 1::2]
        gains.append(trees.gain(left, sums))
    return jnp.concatenate(gains[::-1], axis=-1)
