import jax
import numpy as np
import pytest
from flax import nnx
from scipy import stats

import lvae_jax as lvae
from lvae_jax.models.bottlenecks.hierarchical import Layered
from lvae_jax.runtime.text_rows import tokenized_rows
from tests.support import SENTENCES, small_config, untrained


@pytest.fixture(scope="module")
def space():
    space = Layered(size=2).build(features=12, states=3, rngs=nnx.Rngs(0))
    for layer in space.layers:
        layer.prior.kernel[...] *= 10
    return space


@pytest.fixture(scope="module")
def evidence(space):
    return space.evidence(np.tile(np.random.default_rng(0).normal(size=12), (20_000, 1)))


def residuals(z, gaussian):
    return np.asarray((z - gaussian.mean) / np.exp(gaussian.log_variance / 2))


def test_draws_follow_the_densities_that_are_reported(space, evidence):
    z = space.draw(evidence, jax.random.key(0))
    from_prior = space.draw_from_prior(len(z), jax.random.key(1))
    for noise in (
        residuals(z, space.densities(evidence, z).posterior),
        residuals(from_prior, space.densities(evidence, from_prior).prior),
    ):
        assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
        np.testing.assert_allclose(np.cov(noise.T), np.eye(6), atol=0.04)
    assert abs(np.corrcoef(from_prior.T)[:2, 2:4]).max() > 0.1  # a layer depends on the last


def test_the_summed_kl_is_that_of_the_whole_latent(space, evidence):
    z = space.draw(evidence, jax.random.key(0))
    found = space.densities(evidence, z)
    log_ratio = found.posterior.log_prob(z) - found.prior.log_prob(z)
    error = 4 * float(stats.sem(log_ratio))
    assert float(found.kl.sum(axis=1).mean()) == pytest.approx(float(log_ratio.mean()), abs=error)


def test_della_has_one_network_and_a_latent_for_each_layer():
    runner = untrained(lvae.recipes.della(decoder="tiny", latent_size=5))
    assert runner.means(tokenized_rows(runner.spec, SENTENCES)).shape == (16, 10)
    assert sum(name.endswith("tokens/table") for name in runner.weights) == 1


def test_sharing_needs_one_backbone():
    with pytest.raises(lvae.InputError, match=r"encoder\.shared needs one backbone"):
        untrained(small_config(encoder__shared=True, decoder__backbone="lstm"))
