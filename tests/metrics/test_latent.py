import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lvae_jax.metrics.latent import active_units, mutual_information
from lvae_jax.nn.distributions import DiagonalGaussian

ROWS = 1000
SPREAD = np.random.default_rng(0).normal(size=(ROWS, 2)).astype("f")


def information(means, seed=0):
    posteriors = DiagonalGaussian(jnp.asarray(means), jnp.zeros((ROWS, 2)))
    z = posteriors.sample(jax.random.key(seed))
    return float(mutual_information(z, posteriors.log_prob))


def test_active_units_use_the_sample_variance_of_real_rows():
    means = jnp.array([[0.0, 0.0, 5.0], [0.15, 0.14, 5.0], [9.0, 9.0, 9.0]])  # 0.0113, 0.0098, 0
    assert active_units(means[:2]) == 1
    assert active_units(means, jnp.array([1.0, 1.0, 0.0])) == 1
    assert active_units(means[:1]) == 0


def test_mutual_information_of_a_gaussian_channel():
    assert information(2 * SPREAD) == pytest.approx(np.log(1 + 4), abs=0.1)


def test_mutual_information_saturates_at_log_n():
    assert information(1e4 * SPREAD) == pytest.approx(np.log(ROWS), abs=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_mutual_information_near_collapse_is_within_its_stated_noise(seed):
    assert information(0 * SPREAD, seed) == pytest.approx(0, abs=1e-5)
    truth = np.log(1 + 0.03**2)
    assert abs(information(0.03 * SPREAD, seed) - truth) < 3 * np.sqrt(2 * truth / ROWS)
