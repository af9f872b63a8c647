import math

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from lvae_jax.metrics.text import word_movers_distance

WORDS = ["cat", "dog", "fish", "tree", "rock", "sky"]
POINTS = np.random.default_rng(0).normal(size=(6, 4))
UNIT = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)


def distance(first, second):
    table = dict(zip(WORDS, POINTS, strict=True))
    return word_movers_distance(first, second, lambda ws: [table.get(w, np.zeros(4)) for w in ws])


def test_equal_bags_are_at_distance_zero():
    assert distance("The cat and a dog ?", "dog unheard cat") == pytest.approx(0, abs=1e-9)


def test_bags_of_equal_size_cost_their_best_assignment():
    costs = cdist(UNIT[:3], UNIT[3:])
    wanted = costs[linear_sum_assignment(costs)].mean()
    assert distance("cat dog fish", "tree rock sky") == pytest.approx(wanted)
    assert distance("tree rock sky", "cat dog fish") == pytest.approx(wanted)


def test_repeated_words_weigh_more():
    assert distance("cat cat dog", "cat") == pytest.approx(np.linalg.norm(UNIT[0] - UNIT[1]) / 3)


@pytest.mark.parametrize("empty", ["", "the", "unheard"])
def test_a_sentence_without_content_has_no_distance(empty):
    assert math.isnan(distance(empty, "cat"))
