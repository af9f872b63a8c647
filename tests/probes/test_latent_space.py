import functools

import numpy as np
import pytest

from lvae_jax.probes.geometry import PATHS, stepwise_path
from lvae_jax.probes.latent_space import (
    aligned_path,
    positionwise_path,
    positionwise_sum,
)

RANDOM = np.random.default_rng(0)


def sentence(length):
    return RANDOM.normal(size=(length, 3))


@pytest.mark.parametrize("lengths", [(4, 4), (3, 7), (7, 3), (1, 5)])
@pytest.mark.parametrize("name", PATHS)
def test_a_path_joins_its_ends_whatever_their_lengths(lengths, name):
    start, end = map(sentence, lengths)
    path = positionwise_path(start, end, 5, PATHS[name])
    np.testing.assert_allclose(path[0], start, atol=1e-9)
    np.testing.assert_allclose(path[-1], end, atol=1e-9)
    assert len(path[2]) == sum(lengths) / 2


def test_an_aligned_path_keeps_what_the_sentences_share_and_edits_the_rest_in_turn():
    words = np.eye(7)
    words[5] += 2 * words[4]  # near enough to replace it
    path = aligned_path(words[[0, 1, 2, 4, 6]], words[[1, 2, 3, 5, 6]], 50)
    found = [tuple((x[:, None] == words).all(axis=2).argmax(axis=1)) for x in path]
    wanted = [(0, 1, 2, 4, 6), (1, 2, 4, 6), (1, 2, 3, 4, 6), (1, 2, 3, 5, 6)]
    assert list(dict.fromkeys(found)) == wanted
    assert [len(x) for x in aligned_path(words[[6]], words[[6]], 2)] == [1, 1]


def test_end_markers_go_with_each_other():
    line = functools.partial(stepwise_path, codebook=np.arange(101, dtype=float)[:, None])
    path = positionwise_path(np.array([0, 50]), np.array([100, 7, 8, 50]), 3, line)
    assert [row.tolist() for row in path] == [[0, 50], [50, 7, 50], [100, 7, 8, 50]]


@pytest.mark.parametrize("length", [2, 5, 8])
def test_adding_and_taking_away_a_sentence_leaves_the_first(length):
    first, other = sentence(5), sentence(length)
    np.testing.assert_allclose(
        positionwise_sum([first, other, other], [1, 1, -1]), first, atol=1e-9
    )


def test_an_average_keeps_the_tail_that_only_one_sentence_has():
    short, long = sentence(2), sentence(4)
    wanted = [(short[0] + long[0]) / 2, long[1], long[2], (short[1] + long[3]) / 2]
    np.testing.assert_allclose(positionwise_sum([short, long], [0.5, 0.5]), wanted)
