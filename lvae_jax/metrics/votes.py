"""z-diff (Higgins et al. 2017) and z-min-var (Kim and Mnih 2018).

A vote summarises a group of rows that agree on one factor; a classifier must name that factor.
"""

from collections.abc import Callable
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
_LARGEST_FEATURE = 1e6  # beyond this the penalty is nothing anyway, and squares could overflow


class Groups(NamedTuple):
    """Rows in the order of a factor's values. Copies of a row, from a bootstrap, lie together."""

    rows: Int[Array, "*factors rows"]
    start: Int[Array, "*factors rows"]
    size: Int[Array, "*factors rows"]
    first_copy: Int[Array, "*factors rows"]
    copies: Int[Array, "*factors rows"]
    anchors: Int[Array, "*factors rows"]
    """First the places of the rows that share their value with another row."""
    anchor_count: Int[Array, "*factors"]


Vote = Callable[[Groups, Int[Array, ""], PRNGKeyArray], Array]
Guess = Callable[[Array, Int[Array, " votes"]], Bool[Array, " votes"]]


def z_diff_scores(trial: Trial) -> Scores:
    unit, scale = within_one(trial.codes)
    codes = unit * jnp.minimum(scale, _LARGEST_FEATURE)
    member = trial.labels.varies[:, None]  # one task, whose classes are the factors

    def vote(groups: Groups, factor: Array, key: PRNGKeyArray) -> Float[Array, " latent"]:
        first, second = jax.random.uniform(key, (2, GROUP))
        one = groups.anchors[factor, _below(groups.anchor_count[factor], first)]
        # Never the row itself: a difference of 0 would give away factors with rare values.
        copies = groups.copies[factor, one]
        other = groups.start[factor, one] + _below(groups.size[factor, one] - copies, second)
        other += jnp.where(other >= groups.first_copy[factor, one], copies, 0)
        return abs(codes[groups.rows[factor, one]] - codes[groups.rows[factor, other]]).mean(axis=0)

    def learn(votes: Array, factors: Array) -> Guess:
        model = logistic.fit(votes, Labels(factors[:, None], member))
        return lambda new, truth: logistic.correct(model(new), Labels(truth[:, None], member))[:, 0]

    return {"z_diff": _accuracy(trial, vote, learn)}


def z_min_var_scores(trial: Trial) -> Scores:
    unit, scale = within_one(trial.codes)
    active = unit[trial.train].std(axis=0) * scale >= LEAST_DEVIATION
    codes = standardized(trial.codes, trial.train)

    def vote(groups: Groups, factor: Array, key: PRNGKeyArray) -> Int[Array, ""]:
        draws = jax.random.uniform(key, (GROUP + 1,))
        one = groups.anchors[factor, _below(groups.anchor_count[factor], draws[0])]
        places = groups.start[factor, one] + _below(groups.size[factor, one], draws[1:])
        group = codes[groups.rows[factor, places]]
        return jnp.where(active, (group - group[0]).var(axis=0), jnp.inf).argmin()

    def learn(votes: Array, factors: Array) -> Guess:
        shape = codes.shape[1], trial.labels.columns.shape[1]
        majority = jnp.zeros(shape, jnp.int32).at[votes, factors].add(1).argmax(axis=1)
        return lambda new, truth: majority[new] == truth

    return {"z_min_var": _accuracy(trial, vote, learn) * active.any()}


def _accuracy(trial: Trial, vote: Vote, learn: Callable[[Array, Array], Guess]) -> Array:
    def cast(rows: Array, key: PRNGKeyArray, count: int) -> tuple[Array, Array, Array]:
        groups = jax.vmap(_groups, (1, None))(trial.labels.columns, rows)
        usable = trial.labels.varies & (groups.anchor_count > 0)
        factor_key, key = jax.random.split(key)
        choices = jnp.nonzero(usable, size=len(usable))[0]
        factors = choices[jax.random.randint(factor_key, (count,), 0, usable.sum())]
        ballots = factors, jax.random.split(key, count)
        votes = jax.lax.map(lambda x: vote(groups, *x), ballots, batch_size=_VOTES_AT_ONCE)
        return votes, factors, usable.sum() > 1

    def tested(rows: Array, key: PRNGKeyArray, count: int) -> Array:
        votes, factors, contested = cast(rows[trial.test], key, count)
        return guess(votes, factors).mean(dtype=jnp.float32) * contested

    training_key, test_key, bootstrap_key = jax.random.split(trial.key, 3)
    whole, drawn = trial.resampled[0], trial.resampled[1:]
    guess = learn(*cast(whole[trial.train], training_key, TRAINING_VOTES)[:2])
    accuracy = tested(whole, test_key, TEST_VOTES)[None]
    if not len(drawn):
        return accuracy
    draws = drawn, jax.random.split(bootstrap_key, len(drawn))
    return jnp.append(accuracy, jax.lax.map(lambda x: tested(x[0], x[1], BOOTSTRAP_VOTES), draws))


def _groups(values: Int[Array, " all"], rows: Int[Array, " rows"]) -> Groups:
    values, rows = jax.lax.sort((values[rows], rows), num_keys=2)
    (start, size), (first_copy, copies) = _runs(values), _runs(rows)
    [anchors] = jnp.nonzero(size > copies, size=len(rows))
    return Groups(rows, start, size, first_copy, copies, anchors, (size > copies).sum())


def _runs(values: Int[Array, " rows"]) -> tuple[Int[Array, " rows"], Int[Array, " rows"]]:
    """For each place, the start and the length of its run of equal values."""
    places = jnp.arange(len(values))
    start = jax.lax.cummax(jnp.where(values != jnp.roll(values, 1), places, 0))
    return start, jnp.bincount(start, length=len(values))[start]


def _below(limit: Array, uniform: Array) -> Array:
    return jnp.minimum((uniform * limit).astype(jnp.int32), limit - 1)
