"""Interpolation, traversal and arithmetic of sentences."""

import numpy as np
import pytest
from scipy.stats import norm

import lvae_jax as lvae
from lvae_jax.probes.geometry import PATHS
from tests.codecs import Numbers
from tests.support import SENTENCES, compilations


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


def test_one_coordinate_runs_through_the_priors_quantiles_in_order():
    found = lvae.probes.traverse(Numbers(), "1 -5 2", steps=5)
    wanted = norm.ppf(np.linspace(0.001, 0.999, 5))
    points = Numbers().encode(found.sentences)
    np.testing.assert_allclose(points, [[1, x, 2] for x in wanted], atol=1e-4)
    np.testing.assert_allclose(found.distances, wanted + 5)
    both = lvae.probes.traverse(Numbers(), "1 -5 2", steps=2, dimensions=[2, 0])
    assert (found.dimensions, both.dimensions) == ([1] * 5, [2, 2, 0, 0])


def test_the_posterior_scale_is_the_standard_deviation(model):
    posterior = model.posterior(SENTENCES[:1])
    found = lvae.probes.traverse(model, SENTENCES[0], dimensions=3, scale="posterior", steps=3)
    wanted = norm.ppf(
        [0.001, 0.5, 0.999], *np.array([posterior.mean(), posterior.stddev()])[:, 0, 3]
    )
    np.testing.assert_allclose(found.values, wanted, atol=1e-3)
    assert found.sentences[1] == SENTENCES[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dimensions": 2}, "dimension.*at most 1"),
        ({"dimensions": []}, "steps times dimensions"),
        ({"walk": "brown"}, "did you mean 'brownian'"),
        ({"walk": "brownian", "pull": 1}, "pull applies to the ou walk"),
        ({"walk": "ou", "step_size": float("nan")}, "step_size must be a number"),
        ({"scale": "posterior"}, "has no posterior"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(lvae.InputError, match=message):
        lvae.probes.traverse(Numbers(), "1 2", **options)


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("encode", [1.0, 2.0], r"encode gave shape \(2,\) for 1 sentences"),
        ("encode", [[1.0, np.nan]], "encode: row 1 of the latents holds NaN"),
        ("decode", ["one"], "one string a row"),
    ],
)
def test_a_codecs_wrong_answers_are_named(method, answer, message):
    setattr(codec := Numbers(), method, lambda given: answer)
    with pytest.raises(lvae.InputError, match=message):
        lvae.probes.traverse(codec, "1 2")


@pytest.mark.parametrize(
    ("options", "sentence", "norm"),
    [
        ({"plus": "3 4"}, "6 8", 10),
        ({"minus": "3 4"}, "0 0", 0),
        ({"plus": ["3 4", "9 28"], "average": True}, "5 12", 13),
        ({"minus": "3 0", "plus": "0 1"}, "0 5", 5),
    ],
)
def test_arithmetic_by_hand(options, sentence, norm):
    found = lvae.probes.arithmetic(Numbers(), "3 4", **options)
    assert found.sentences == [sentence]
    assert (found.norm, found.input_norms[0]) == pytest.approx((norm, 5))


def test_an_average_is_the_middle_of_the_path(model):
    average = lvae.probes.arithmetic(model, SENTENCES[1], plus=SENTENCES[6], average=True)
    assert average.sentences == lvae.probes.interpolate(model, *SENTENCES[1:7:5]).sentences[5:6]


def test_the_text_probes_compile_nothing_for_a_numpy_codec():
    with compilations() as compiled:
        for path in PATHS:
            lvae.probes.interpolate(Numbers(), "1 2 3 4 5 6 7", "7 6 5 4 3 2 1", path=path)
        for walk in ("dimension", "ou"):
            lvae.probes.traverse(Numbers(), "1 2 3 4 5 6 7", walk=walk)
        lvae.probes.arithmetic(Numbers(), "1 2 3 4 5 6 7", plus="7 6 5 4 3 2 1")
    assert not compiled
