import jax
import numpy as np
import pytest
from scipy import stats

from lvae_jax.nn.layers import dropout

SHAPE = (256, 2048)


def dropped(rate, seed):
    return np.asarray(dropout(np.ones(SHAPE, "f"), rate, jax.random.key(seed))) == 0


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.99])
def test_the_rate_holds_and_the_mean_is_kept(rate):
    found = np.asarray(dropout(np.ones(SHAPE, "f"), rate, jax.random.key(0)))
    np.testing.assert_allclose(np.unique(found), [0, 1 / (1 - rate)], rtol=1e-6)
    assert stats.binomtest(int((found == 0).sum()), found.size, rate).pvalue > 1e-3


def test_draws_are_independent_of_their_neighbours_and_of_another_key():
    mask = dropped(0.3, 0)
    shifted = [np.roll(mask, step) for step in (1, 2, 64, SHAPE[1], 1 << 16)]
    for other in [*shifted, dropped(0.3, 1)]:
        assert stats.pearsonr(mask.ravel(), other.ravel()).pvalue > 1e-3
    for axis in (0, 1):  # counts vary as a binomial's do, and no less
        variance = mask.sum(axis=axis).var() / (SHAPE[axis] * 0.3 * 0.7)
        assert variance == pytest.approx(1, abs=0.25)
