import numpy as np
import pytest
from scipy.spatial import geometric_slerp

import lvae_jax as lvae
from lvae_jax.probes.geometry import spherical_path
from tests.support import SENTENCES


class Dial:
    """A user's own codec: a number picks a word, and words lie on a circle."""

    def __init__(self, words, degrees):
        self.words, self.angles = words, dict(zip(words, np.radians(degrees), strict=True))

    def encode(self, texts):
        return np.array([[float(self.words.index(text))] for text in texts])

    def decode(self, z):
        return [self.words[round(value)] for [value] in z]

    def word_vectors(self, words):
        return np.array([[np.cos(self.angles[w]), np.sin(self.angles[w])] for w in words])


def test_smoothness_by_hand():
    found = lvae.probes.interpolate(
        Dial(["east", "north", "west"], [0, 60, 180]), "east", "west", steps=7
    )
    assert found.distinct == 3
    assert found.smoothness == pytest.approx(2 / (1 + 3**0.5))  # chords of 180, 60 and 120 degrees
    assert found.largest_step == pytest.approx(3**0.5 / (1 + 3**0.5))


def test_a_jump_shows_in_the_largest_step_and_a_constant_path_has_no_score():
    dial = Dial(["east", "west"], [0, 180])
    jump, still = (lvae.probes.interpolate(dial, "east", end) for end in ("west", "east"))
    assert (jump.smoothness, jump.largest_step) == (1, 1)
    assert (still.smoothness, still.distinct) == (None, 1)


@pytest.mark.parametrize("path", ["linear", "spherical"])
def test_a_models_path_includes_its_ends(model, path):
    found = lvae.probes.interpolate(model, SENTENCES[0], SENTENCES[10], path=path)
    assert (found.sentences[::10], len(found.sentences)) == ([SENTENCES[0], SENTENCES[10]], 11)
    assert 0 < found.smoothness <= 1


def test_spherical_matches_scipy():
    start, end = np.array([0.6, 0.0, 0.8]), np.array([0.0, -0.8, -0.6])
    wanted = geometric_slerp(start, end, np.linspace(0, 1, 5)) * np.linspace(1, 3, 5)[:, None]
    np.testing.assert_allclose(spherical_path(start, 3 * end, 5), wanted, atol=1e-12)


@pytest.mark.parametrize("scales", [(1, 1), (1, -1), (1, 2), (0, 1), (1, 0), (0, 0)])
def test_spherical_is_finite_between_equal_opposite_and_zero_ends(scales):
    start, end = np.outer(scales, [0.1, 0.7, -0.3]).astype("f")
    path = spherical_path(start, end, 5)
    assert np.isfinite(path).all()
    np.testing.assert_array_equal(path[[0, -1]], [start, end])
