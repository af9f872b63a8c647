import itertools

import jax
import numpy as np
import pytest

from lvae_jax.models.word_heads import cky_splits, viterbi_tags

ROLES = 2


def is_well_formed(tags):
    return all(
        tag <= ROLES or before in (tag, tag - ROLES)
        for before, tag in itertools.pairwise((0, *tags))
    )


@pytest.mark.parametrize("words", [1, 3, 5])
def test_the_best_tags_are_those_of_an_exhaustive_search(words):
    scores = np.random.default_rng(words).normal(size=(20, 6, 1 + 2 * ROLES)).astype("f")
    found = jax.vmap(viterbi_tags, in_axes=(0, None))(scores, np.arange(6) < words)
    every = list(filter(is_well_formed, itertools.product(range(1 + 2 * ROLES), repeat=words)))
    for own, tags in zip(scores, found, strict=True):
        best = every[own[np.arange(words), every].sum(axis=1).argmax()]
        assert tuple(tags[:words].tolist()) == best


def every_tree(first, last):
    if first == last:
        return [[(first, last)]]
    return [
        [(first, last), *left, *right]
        for middle in range(first, last)
        for left in every_tree(first, middle)
        for right in every_tree(middle + 1, last)
    ]


def spans_chosen(splits, first, last):
    if first == last:
        return [(first, last)]
    middle = first + int(splits[last - first, first])
    halves = spans_chosen(splits, first, middle) + spans_chosen(splits, middle + 1, last)
    return [(first, last), *halves]


@pytest.mark.parametrize("words", [1, 2, 5, 7])
def test_the_best_tree_is_that_of_an_exhaustive_search(words):
    scores = np.random.default_rng(words).normal(size=(10, 7, 7)).astype("f")
    for own, splits in zip(scores, np.asarray(jax.vmap(cky_splits)(scores)), strict=True):
        best = max(every_tree(0, words - 1), key=lambda spans: sum(own[x] for x in spans))
        assert spans_chosen(splits, 0, words - 1) == best
