"""z-diff (Higgins et al. 2017) and z-min-var (Kim and Mnih 2018).

A vote summarises a group of rows that agree on one factor; a classifier must name that factor.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import standardized, within_one
from lvae_jax.metrics.trial import Labels, Scores, Trial

TRAINING_VOTES, TEST_VOTES, BOOTSTRAP_VOTES = 10_000, 5_000, 1_000
GROUP = 64
LEAST_DEVIATION = 0.05
_VOTES_AT_ONCE = 50
_LARGEST_FEATURE = 1e3  # beyond this the penalty is nothing anyway, and squares could overflow


class Groups(NamedTuple):
    """Rows in the order of part and value. Copies of a row, from a bootstrap, lie together."""

    rows: Int[Array, "*factors rows"]
    start: Int[Array, "*factors rows"]
    size: Int[Array, "*factors rows"]
    first_copy: Int[Array, "*factors rows"]
    copies: Int[Array, "*factors rows"]
    anchors: Int[Array, "*factors rows"]
    """First the places of the rows that share their value with another row."""
    anchor_counts: Int[Array, "*factors 2"]
    """In the training part, and in the test part."""


class Votes(NamedTuple):
    factor: Int[Array, "*votes"]
    differences: Float[Array, "*votes latent"]
    stillest: Int[Array, "*votes"]
    contested: Bool[Array, "*votes"]
    """Whether there was more than one factor to choose from."""


def vote_scores(trial: Trial) -> Scores:
    main_key, bootstrap_key = jax.random.split(trial.key)
    in_test = jnp.arange(TRAINING_VOTES + TEST_VOTES) >= TRAINING_VOTES
    votes = _cast(trial, trial.resampled[0], in_test, main_key)
    known = Votes(*(x[:TRAINING_VOTES] for x in votes))
    member = trial.labels.varies[:, None]  # one task, whose classes are the factors
    linear = logistic.fit(known.differences, Labels(known.factor[:, None], member))
    table = jnp.zeros((trial.codes.shape[1], len(member)), jnp.int32)
    majority = table.at[known.stillest, known.factor].add(1).argmax(axis=1)

    def tested(votes: Votes) -> Array:
        linear_guess = jnp.where(member.T, linear(votes.differences), -jnp.inf).argmax(axis=1)
        right = jnp.stack([linear_guess, majority[votes.stillest]]) == votes.factor
        return (right & votes.contested).mean(axis=1, dtype=jnp.float32)

    def resampled(draw: tuple[Array, PRNGKeyArray]) -> Array:
        return tested(_cast(trial, draw[0], jnp.ones(BOOTSTRAP_VOTES, bool), draw[1]))

    accuracies = tested(Votes(*(x[TRAINING_VOTES:] for x in votes)))[None]
    if len(drawn := trial.resampled[1:]):
        draws = drawn, jax.random.split(bootstrap_key, len(drawn))
        accuracies = jnp.concatenate([accuracies, jax.lax.map(resampled, draws)])
    return {"z_diff": accuracies[:, 0], "z_min_var": accuracies[:, 1] * _active(trial).any()}


def _active(trial: Trial) -> Bool[Array, " latent"]:
    unit, scale = within_one(trial.codes)
    return unit[trial.train].std(axis=0) * scale >= LEAST_DEVIATION


def _cast(
    trial: Trial, rows: Int[Array, " rows"], in_test: Bool[Array, " votes"], key: PRNGKeyArray
) -> Votes:
    unit, scale = within_one(trial.codes)
    plain, active = unit * jnp.minimum(scale, _LARGEST_FEATURE), _active(trial)
    standard = standardized(trial.codes, trial.train)
    groups = jax.vmap(_groups, (1, None, None))(trial.labels.columns, rows, trial.train.stop)
    usable = (trial.labels.varies[:, None] & (groups.anchor_counts > 0)).T.cumsum(axis=1)

    def vote(ballot: tuple[Array, Array]) -> Votes:
        part, (first, second, third) = ballot[0], jax.random.uniform(ballot[1], (3, GROUP + 1))
        factor = (usable[part] > _below(usable[part, -1], second[-1])).argmax()
        counts = groups.anchor_counts[factor]
        places = groups.anchors[factor, part * counts[0] + _below(counts[part], first)]
        one, start, size = places[:-1], groups.start[factor, places], groups.size[factor, places]
        # Never the row itself: a difference of 0 would give away factors with rare values.
        copies = groups.copies[factor, one]
        other = start[:-1] + _below(size[:-1] - copies, second[:-1])
        other += jnp.where(other >= groups.first_copy[factor, one], copies, 0)
        differences = abs(plain[groups.rows[factor, one]] - plain[groups.rows[factor, other]])
        group = standard[groups.rows[factor, start[-1] + _below(size[-1], third[:-1])]]
        stillest = jnp.where(active, (group - group[0]).var(axis=0), jnp.inf).argmin()
        return Votes(factor, differences.mean(axis=0), stillest, usable[part, -1] > 1)

    ballots = in_test.astype(jnp.int32), jax.random.split(key, len(in_test))
    return jax.lax.map(vote, ballots, batch_size=_VOTES_AT_ONCE)


def _groups(values: Int[Array, " rows"], rows: Int[Array, " rows"], train: int) -> Groups:
    values = values[rows] + (rows >= train) * (values.max() + 1)
    values, rows = jax.lax.sort((values, rows), num_keys=2)
    (start, first_copy), (size, copies) = jax.vmap(_runs)(jnp.stack([values, rows]))
    [anchors] = jnp.nonzero(shared := size > copies, size=len(rows))
    counts = jnp.stack([shared[:train].sum(), shared[train:].sum()])
    return Groups(rows, start, size, first_copy, copies, anchors, counts)


def _runs(values: Int[Array, " rows"]) -> tuple[Int[Array, " rows"], Int[Array, " rows"]]:
    """For each place, the start and the length of its run of equal values."""
    places = jnp.arange(len(values))
    start = jax.lax.cummax(jnp.where(values != jnp.roll(values, 1), places, 0))
    return start, jnp.bincount(start, length=len(values))[start]


def _below(limit: Array, uniform: Array) -> Array:
    return jnp.minimum((uniform * limit).astype(jnp.int32), limit - 1)
