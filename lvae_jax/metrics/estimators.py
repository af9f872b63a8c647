"""The estimators behind the eight disentanglement scores. Each maps `FactorData` to scores."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import entr
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.metrics import logistic
from lvae_jax.metrics.arrays import (
    binned_sums,
    dense_ranks,
    mean_where,
    rescale_to_unit_range,
    safe_divide,
    standardize,
)
from lvae_jax.metrics.factors import COLUMN_BLOCK, FactorData, FactorLabels, ScoreDraws

# z-diff and z-min-var
TRAINING_VOTES, TEST_VOTES, BOOTSTRAP_VOTES = 10_000, 5_000, 1_000
GROUP_SIZE = 64
MIN_DEVIATION = 0.05
_VOTES_AT_ONCE = 50
_LARGEST_FEATURE = 1e3  # beyond this the penalty is nothing anyway, and squares could overflow

# Mutual information
BINS = 20
_ROUNDING = 1e-6  # information below this many nats is float32's noise

# Gradient-boosted trees
TREE_DEPTH = 3
COARSE_BINS, FINE_BINS = 16, 1024
_TIE = 1e-4  # dimensions this close in gain take turns at random, as copies of one should

BOOSTING_ROUNDS, LEARNING_RATE = 100, 0.1
_LEAST_PRIOR = 1e-7

Importance = Float[Array, "draws factors latent"]
_BoostingState = tuple[Float[Array, "columns rows"], Importance]


class _ValueGroups(NamedTuple):
    """Rows sorted by split and by factor value. A bootstrap's copies of a row are adjacent."""

    rows: Int[Array, "*factors rows"]
    start: Int[Array, "*factors rows"]
    size: Int[Array, "*factors rows"]
    first_copy: Int[Array, "*factors rows"]
    copies: Int[Array, "*factors rows"]
    anchors: Int[Array, "*factors rows"]
    """First the places of the rows that share their value with another row."""
    anchor_counts: Int[Array, "*factors 2"]
    """In the training part, and in the test part."""


class _FactorVotes(NamedTuple):
    factor: Int[Array, "*votes"]
    differences: Float[Array, "*votes latent"]
    least_varying: Int[Array, "*votes"]
    contested: Bool[Array, "*votes"]
    """Whether there was more than one factor to choose from."""


def vote_scores(data: FactorData) -> ScoreDraws:
    """z-diff (Higgins et al. 2017) and z-min-var (Kim and Mnih 2018).

    A vote summarises a group of rows that agree on one factor; a classifier must name that factor.
    """
    main_key, bootstrap_key = jax.random.split(data.key)
    in_test = jnp.arange(TRAINING_VOTES + TEST_VOTES) >= TRAINING_VOTES
    votes = _draw_votes(data, data.resampled[0], in_test, main_key)
    known = _FactorVotes(*(x[:TRAINING_VOTES] for x in votes))
    member = data.labels.varies[:, None]  # one task, whose classes are the factors
    linear = logistic.fit(known.differences, FactorLabels(known.factor[:, None], member))
    table = jnp.zeros((data.codes.shape[1], len(member)), jnp.int32)
    majority = table.at[known.least_varying, known.factor].add(1).argmax(axis=1)

    def tested(votes: _FactorVotes) -> Array:
        linear_guess = jnp.where(member.T, linear(votes.differences), -jnp.inf).argmax(axis=1)
        right = jnp.stack([linear_guess, majority[votes.least_varying]]) == votes.factor
        return (right & votes.contested).mean(axis=1, dtype=jnp.float32)

    def resampled(draw: tuple[Array, PRNGKeyArray]) -> Array:
        return tested(_draw_votes(data, draw[0], jnp.ones(BOOTSTRAP_VOTES, bool), draw[1]))

    accuracies = tested(_FactorVotes(*(x[TRAINING_VOTES:] for x in votes)))[None]
    if len(drawn := data.resampled[1:]):
        draws = drawn, jax.random.split(bootstrap_key, len(drawn))
        accuracies = jnp.concatenate([accuracies, jax.lax.map(resampled, draws)])
    return {
        "z_diff": accuracies[:, 0],
        "z_min_var": accuracies[:, 1] * _active_dimensions(data).any(),
    }


def _active_dimensions(data: FactorData) -> Bool[Array, " latent"]:
    unit, scale = rescale_to_unit_range(data.codes)
    return unit[data.train].std(axis=0) * scale >= MIN_DEVIATION


def _draw_votes(
    data: FactorData, rows: Int[Array, " rows"], in_test: Bool[Array, " votes"], key: PRNGKeyArray
) -> _FactorVotes:
    unit, scale = rescale_to_unit_range(data.codes)
    plain, active = unit * jnp.minimum(scale, _LARGEST_FEATURE), _active_dimensions(data)
    standard = standardize(data.codes, data.train)
    groups = jax.vmap(_groups, (1, None, None))(data.labels.columns, rows, data.train.stop)
    usable = (data.labels.varies[:, None] & (groups.anchor_counts > 0)).T.cumsum(axis=1)

    def vote(ballot: tuple[Array, Array]) -> _FactorVotes:
        part, (first, second, third) = ballot[0], jax.random.uniform(ballot[1], (3, GROUP_SIZE + 1))
        factor = (usable[part] > _uniform_index(usable[part, -1], second[-1])).argmax()
        counts = groups.anchor_counts[factor]
        places = groups.anchors[factor, part * counts[0] + _uniform_index(counts[part], first)]
        one, start, size = places[:-1], groups.start[factor, places], groups.size[factor, places]
        # Never the row itself: a difference of 0 would give away factors with rare values.
        copies = groups.copies[factor, one]
        other = start[:-1] + _uniform_index(size[:-1] - copies, second[:-1])
        other += jnp.where(other >= groups.first_copy[factor, one], copies, 0)
        differences = abs(plain[groups.rows[factor, one]] - plain[groups.rows[factor, other]])
        group = standard[groups.rows[factor, start[-1] + _uniform_index(size[-1], third[:-1])]]
        stillest = jnp.where(active, (group - group[0]).var(axis=0), jnp.inf).argmin()
        return _FactorVotes(factor, differences.mean(axis=0), stillest, usable[part, -1] > 1)

    ballots = in_test.astype(jnp.int32), jax.random.split(key, len(in_test))
    return jax.lax.map(vote, ballots, batch_size=_VOTES_AT_ONCE)


def _groups(values: Int[Array, " rows"], rows: Int[Array, " rows"], train: int) -> _ValueGroups:
    values = values[rows] + (rows >= train) * (values.max() + 1)
    values, rows = jax.lax.sort((values, rows), num_keys=2)
    (start, first_copy), (size, copies) = jax.vmap(_runs)(jnp.stack([values, rows]))
    [anchors] = jnp.nonzero(shared := size > copies, size=len(rows))
    counts = jnp.stack([shared[:train].sum(), shared[train:].sum()])
    return _ValueGroups(rows, start, size, first_copy, copies, anchors, counts)


def _runs(values: Int[Array, " rows"]) -> tuple[Int[Array, " rows"], Int[Array, " rows"]]:
    """For each place, the start and the length of its run of equal values."""
    places = jnp.arange(len(values))
    start = jax.lax.cummax(jnp.where(values != jnp.roll(values, 1), places, 0))
    return start, jnp.bincount(start, length=len(values))[start]


def _uniform_index(limit: Array, uniform: Array) -> Array:
    return jnp.minimum((uniform * limit).astype(jnp.int32), limit - 1)


def factor_information(
    data: FactorData, weights: Float[Array, " rows"]
) -> tuple[Float[Array, "latent factors"], Float[Array, " factors"]]:
    """In nats: each dimension's information about each factor, and each factor's entropy."""
    position = (rescale_to_unit_range(data.codes)[0] + 1) * (BINS / 2)
    # The margin keeps a value that lies on an edge in the bin above it.
    bins = jnp.clip((position + 1e-5).astype(jnp.int32), 0, BINS - 1)
    member = data.labels.member.astype(jnp.float32)
    joint = binned_sums(bins, BINS, data.labels.one_hot * weights[:, None]) / weights.sum()
    of_value, of_bin = joint[0].sum(axis=0), (joint @ member[:, :1])
    terms = joint * jnp.log(
        safe_divide(jnp.where(joint > 0, joint, of_bin * of_value), of_bin * of_value, 1)
    )
    shared = terms.sum(axis=1) @ member
    return jnp.where(shared > _ROUNDING, shared, 0), entr(of_value) @ member


def information_scores(data: FactorData) -> ScoreDraws:
    """MIG and modularity, from the mutual information between binned dimensions and factors."""
    varies = data.labels.varies

    def score(weights: Array) -> ScoreDraws:
        shared, entropy = factor_information(data, weights)
        best, second = jax.lax.top_k(jnp.pad(shared.T, ((0, 0), (0, 1))), 2)[0].T
        top = shared.max(axis=1) ** 2
        stray = safe_divide((shared**2).sum(axis=1) - top, top * (varies.sum() - 1), 1)
        return {
            "mig": mean_where(safe_divide(best - second, entropy), varies),
            "modularity": (1 - stray).mean(),
        }

    return jax.lax.map(score, data.weights)


def explicitness_scores(data: FactorData) -> ScoreDraws:
    """How well a linear model reads each factor from the codes (Ridgeway and Mozer 2018)."""
    features = standardize(data.codes, data.train)
    model = logistic.fit(features[data.train], data.labels.of(data.train))
    labels = data.labels.of(data.test)
    ranks = dense_ranks(_log_probabilities(model(features[data.test]), labels))
    columns, positive = jnp.arange(ranks.shape[1]), labels.one_hot

    def score(weights: Array) -> ScoreDraws:
        """The area under a ROC curve is the chance that a positive outranks a negative."""
        positives, negatives = weights[:, None] * positive, weights[:, None] * (1 - positive)
        at_rank = jnp.zeros_like(negatives).at[ranks, columns].add(negatives)
        below = (at_rank.cumsum(axis=0) - at_rank / 2)[ranks, columns]
        pairs = positives.sum(axis=0) * negatives.sum(axis=0)
        scored = labels.member.T & (pairs > 0)
        by_factor = mean_where(safe_divide((positives * below).sum(axis=0), pairs), scored)
        return {"explicitness": mean_where(by_factor, scored.any(axis=1), 0.5)}

    return jax.lax.map(score, data.weights[:, data.test])


def _log_probabilities(logits: Array, labels: FactorLabels) -> Array:
    """A softmax within each factor. Unlike `logistic.log_softmax`, it ignores the true labels.

    Rounding would otherwise break ties in their favour.
    """

    def log_total(columns: Array) -> Array:
        return jax.nn.logsumexp(logits, axis=1, where=columns)

    return logits - jax.lax.map(log_total, labels.member.T).T[:, labels.owner]


class BinnedCodes(NamedTuple):
    fine: Int[Array, "latent rows"]
    """The fine bin of every row, with the training rows first."""
    coarse: Int[Array, "train latent"]
    counts: Float[Array, "latent coarse"]
    """How many training rows lie in each coarse bin or below it."""

    @classmethod
    def of(cls, codes: Float[Array, "rows latent"], train: slice) -> "BinnedCodes":
        ranks = dense_ranks(codes)
        fine = (ranks * (FINE_BINS / (ranks.max(axis=0) + 1))).astype(jnp.int32)
        fine = jnp.minimum(fine, FINE_BINS - 1)
        coarse = fine[train] // (FINE_BINS // COARSE_BINS)
        ones = jnp.ones((len(coarse), 1), jnp.float32)
        return cls(fine.T, coarse, binned_sums(coarse, COARSE_BINS, ones, jnp.less_equal)[..., 0])


class RegressionTrees(NamedTuple):
    leaves: Int[Array, "trees rows"]
    dimensions: Int[Array, "trees splits"]
    """The dimension that each node splits, level by level from the root."""


def _grow_trees(
    binned: BinnedCodes, targets: Float[Array, "trees train"], keys: PRNGKeyArray
) -> RegressionTrees:
    """Grows one regression tree for each row of `targets`, all at once.

    A node's dimension is chosen among coarse cuts of all dimensions, which a matrix product scores.
    Its cut is then chosen among the fine cuts of that dimension alone.
    """
    trees, train = targets.shape
    terms = jnp.stack([targets, jnp.ones_like(targets)])
    nodes, chosen = jnp.zeros((trees, binned.fine.shape[1]), jnp.int32), []
    width = len(binned.fine)
    jitter = jax.vmap(lambda key: jax.random.uniform(key, (2**TREE_DEPTH - 1, width)))(keys)

    root = _sums_below(binned, targets)
    sums = jnp.stack([root, jnp.broadcast_to(binned.counts, root.shape)])[:, :, None]
    for level in range(TREE_DEPTH):
        if level:  # a right child has what the left one leaves of their parent
            in_left = nodes[:, None, :train] == jnp.arange(0, 2**level, 2)[:, None]
            left = _sums_below(binned, terms[:, :, None] * in_left)
            sums = jnp.stack([left, sums - left], axis=3).reshape(2, trees, -1, *left.shape[3:])
        turns = 1 + _TIE * jitter[:, 2**level - 1 : 2 ** (level + 1) - 1]
        dimensions = (_split_gain(sums, sums[..., -1:]).max(axis=-1) * turns).argmax(axis=-1)
        nodes = _split_nodes(binned, terms, nodes, dimensions)
        chosen.append(dimensions)
    return RegressionTrees(nodes, jnp.concatenate(chosen, axis=1))


def _split_gain(left: Float[Array, "2 ..."], whole: Float[Array, "2 ..."]) -> Array:
    """How far a cut lowers the squared error. Each argument is a sum of targets and a count."""
    excess = left[0] - left[1] * safe_divide(whole[0], whole[1])
    return safe_divide(excess**2 * whole[1], left[1] * (whole[1] - left[1]))


def _sums_below(binned: BinnedCodes, values: Float[Array, "*sets train"]) -> Array:
    flat = values.reshape(-1, values.shape[-1]).T
    sums = binned_sums(binned.coarse, COARSE_BINS, flat, jnp.less_equal)
    return jnp.moveaxis(sums, 2, 0).reshape(*values.shape[:-1], *sums.shape[:2])


def _split_nodes(
    binned: BinnedCodes,
    terms: Float[Array, "2 trees train"],
    nodes: Int[Array, "trees rows"],
    dimensions: Int[Array, "trees nodes"],
) -> Int[Array, "trees rows"]:
    """The child that each row goes to."""
    (trees, count), train = dimensions.shape, terms.shape[2]
    here = nodes[:, None] == jnp.arange(count)[:, None]
    bins = jnp.where(here, binned.fine[dimensions], 0).sum(axis=1)
    cells = (jnp.arange(trees)[:, None] * count + nodes) * FINE_BINS + bins
    sums = jax.ops.segment_sum(
        terms.reshape(2, -1).T, cells[:, :train].ravel(), trees * count * FINE_BINS
    )
    sums = sums.T.reshape(2, trees, count, FINE_BINS)
    below = sums.cumsum(axis=-1)
    gains = jnp.where(sums[1] > 0, _split_gain(below, below[..., -1:]), 0)
    last_left = gains.argmax(axis=-1)
    # Halfway to the next training row, so that unseen rows between them go to the nearer side.
    first_right = ((sums[1] > 0) & (jnp.arange(FINE_BINS) > last_left[..., None])).argmax(axis=-1)
    cuts = jnp.where(gains.max(axis=-1) > 0, (last_left + first_right) // 2, FINE_BINS)
    return 2 * nodes + (here & (bins[:, None] > cuts[..., None])).any(axis=1)


def dci_scores(data: FactorData) -> ScoreDraws:
    """Disentanglement, completeness and informativeness (Eastwood and Williams 2018).

    Each factor is predicted by gradient boosting with scikit-learn's defaults and leaf rule.
    """
    weights, varies = data.weights, data.labels.varies
    logits, importance = _boost(data, weights[:, data.train])
    importance = safe_divide(importance, importance.sum(axis=2, keepdims=True)) * varies[:, None]
    right = logistic.correct(logits.T[data.test], data.labels.of(data.test))
    accuracy = weights[:, data.test] @ right.astype(jnp.float32) / len(right)
    return {
        "disentanglement": _concentration(importance.swapaxes(1, 2), varies.sum()),
        "completeness": _concentration(importance, importance.shape[2]),
        "informativeness": mean_where(accuracy, varies),
    }


def _concentration(importance: Float[Array, "draws sets members"], members: Array | int) -> Array:
    """One less the entropy of each set's shares, averaged by the sets' importance."""
    totals = importance.sum(axis=2)
    entropy = entr(safe_divide(importance, totals[..., None])).sum(axis=2)
    return safe_divide(
        (totals * (1 - safe_divide(entropy, jnp.log(members)))).sum(axis=1), totals.sum(axis=1)
    )


def _boost(data: FactorData, weights: Float[Array, "draws train"]) -> _BoostingState:
    labels, binned = data.labels.of(data.train), BinnedCodes.of(data.codes, data.train)
    truth, block = labels.one_hot.T, min(COLUMN_BLOCK, len(labels.member))
    live = labels.used & labels.varies[labels.owner]
    shrink = LEARNING_RATE * (1 - 1 / labels.sizes[labels.owner]).astype(jnp.float32)

    def one_round(state: _BoostingState, key: Array) -> tuple[_BoostingState, None]:
        chance = jnp.exp(logistic.log_softmax(state[0].T[data.train], labels)).T
        chance = jnp.where(live[:, None], chance, truth)

        def one_block(index: Array, state: _BoostingState) -> _BoostingState:
            columns = index * block + jnp.arange(block)
            p = chance[columns]
            residuals = truth[columns] - p
            keys = jax.vmap(jax.random.fold_in, (None, 0))(key, columns)
            grown = _grow_trees(binned, residuals, keys)
            in_leaf = grown.leaves[:, None] == jnp.arange(2**TREE_DEPTH)[:, None]
            trained = in_leaf[..., data.train]
            sums = [jnp.where(trained, x[:, None], 0).sum(axis=2) for x in (residuals, p * (1 - p))]
            steps = shrink[columns, None] * safe_divide(sums[0], sums[1])
            moved = state[0].at[columns].add(jnp.take_along_axis(steps, grown.leaves, axis=1))
            places = slice(None), labels.owner[columns, None], grown.dimensions
            return moved, state[1].at[places].add(_gains(trained, residuals, weights))

        blocks = -(-labels.used.sum() // block)  # spare columns cost nothing
        return jax.lax.fori_loop(0, blocks, one_block, state), None

    prior = jnp.log(jnp.maximum(truth.mean(axis=1, keepdims=True), _LEAST_PRIOR))
    start = (
        jnp.broadcast_to(prior, (len(prior), len(data.codes))),
        jnp.zeros((len(weights), labels.columns.shape[1], data.codes.shape[1]), jnp.float32),
    )
    return jax.lax.scan(one_round, start, jax.random.split(data.key, BOOSTING_ROUNDS))[0]


def _gains(
    in_leaf: Bool[Array, "trees leaves train"],
    residuals: Float[Array, "trees train"],
    weights: Float[Array, "draws train"],
) -> Float[Array, "draws trees splits"]:
    """What each split gains on each draw of the rows."""
    terms = jnp.stack([residuals, jnp.ones_like(residuals)])[:, :, None] * in_leaf
    sums, gains = jnp.einsum("xtlr,dr->xdtl", terms, weights), []
    for _ in range(TREE_DEPTH):
        left, sums = sums[..., ::2], sums[..., ::2] + sums[..., 1::2]
        gains.append(_split_gain(left, sums))
    return jnp.concatenate(gains[::-1], axis=-1)
