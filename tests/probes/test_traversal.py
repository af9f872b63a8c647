import json

import numpy as np
import pytest
from scipy.stats import norm

import lvae_jax as lvae
from lvae_jax.probes.geometry import random_walk
from lvae_jax.runtime.trained_model import runner_of
from tests.codecs import Numbers
from tests.support import SENTENCES

WIDE = np.full(20_000, 3.0)


def test_one_coordinate_runs_through_the_priors_quantiles_in_order():
    found = lvae.probes.traverse(Numbers(), "1 -5 2", steps=5)
    wanted = norm.ppf(np.linspace(0.001, 0.999, 5))
    points = Numbers().encode(found.sentences)
    np.testing.assert_allclose(points, [[1, x, 2] for x in wanted], atol=1e-4)
    np.testing.assert_allclose(found.distances, wanted + 5)
    both = lvae.probes.traverse(Numbers(), "1 -5 2", steps=2, dimensions=[2, 0])
    assert (found.dimensions, both.dimensions) == ([1] * 5, [2, 2, 0, 0])


def test_the_posterior_scale_is_the_standard_deviation(model):
    runner = runner_of(model)
    mean, log_variance = runner.evidence(runner.spec.tokenize(SENTENCES[:1], "encoder"))
    found = lvae.probes.traverse(model, SENTENCES[0], dimensions=3, scale="posterior", steps=3)
    wanted = norm.ppf([0.001, 0.5, 0.999], mean[0, 3], np.exp(log_variance[0, 3] / 2))
    np.testing.assert_allclose(found.values, wanted, atol=1e-3)
    assert found.sentences[1] == SENTENCES[0]


def test_brownian_variance_grows_with_time_and_is_the_limit_of_no_pull():
    path = random_walk(WIDE, 9, 0.5, 0, np.random.default_rng(0))
    np.testing.assert_allclose((path - 3).var(axis=1), 0.25 * np.arange(9), rtol=0.04)
    nearly = random_walk(WIDE, 9, 0.5, 1e-9, np.random.default_rng(0))
    np.testing.assert_allclose(nearly, path, atol=1e-6)


def test_ornstein_uhlenbeck_settles_around_its_start():
    *_, before, last = random_walk(WIDE, 30, 0.5, 0.8, np.random.default_rng(0))
    assert (last.mean(), last.var()) == pytest.approx((3, 0.25 / 1.6), rel=0.04)
    assert np.corrcoef(before, last)[0, 1] == pytest.approx(np.exp(-0.8), abs=0.02)


def test_the_command_follows_its_seed(cli, run):
    def walk(*options):
        return json.loads(cli("traverse", run, SENTENCES[2], "--json", "--walk=ou", *options)[1])

    assert walk() == walk("--seed=0") != walk("--seed=1")
    assert (walk()["sentences"][0], walk()["distances"][0]) == (SENTENCES[2], 0)
    assert cli("traverse", run, "cats", "--dimension=15")[1].startswith("z[15] = -3.09  ")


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
