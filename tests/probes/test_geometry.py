"""The geometry on NumPy arrays. test_pure.py tests it on JAX arrays."""

import numpy as np
import pytest
from scipy.spatial import geometric_slerp

from lvae_jax.probes.geometry import ornstein_uhlenbeck_walk, spherical_path, stepwise_path


def wide_walk(steps, step_size, pull):
    noise = np.random.default_rng(0).standard_normal((steps - 1, 20_000))
    return ornstein_uhlenbeck_walk(np.full(20_000, 3.0), noise, step_size, pull)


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


def test_brownian_variance_grows_with_time_and_is_the_limit_of_no_pull():
    path = wide_walk(9, 0.5, 0)
    np.testing.assert_allclose((path - 3).var(axis=1), 0.25 * np.arange(9), rtol=0.04)
    nearly = wide_walk(9, 0.5, 1e-9)
    np.testing.assert_allclose(nearly, path, atol=1e-6)


def test_ornstein_uhlenbeck_settles_around_its_start():
    *_, before, last = wide_walk(30, 0.5, 0.8)
    assert (last.mean(), last.var()) == pytest.approx((3, 0.25 / 1.6), rel=0.04)
    assert np.corrcoef(before, last)[0, 1] == pytest.approx(np.exp(-0.8), abs=0.02)


def test_a_stepwise_path_on_a_line_of_codes():
    line = np.arange(101, dtype=float)[:, None]
    wanted = [0, 10, 28, 50, 70, 85, 94, 98, 100, 100, 100]
    assert stepwise_path(0, 100, 11, line).tolist() == wanted


def test_a_stepwise_path_minimises_its_stated_cost():
    codebook = np.random.default_rng(0).normal(size=(200, 3))
    path = stepwise_path(3, 8, 6, codebook)
    for t, before, code in zip(np.linspace(0, 1, 6)[1:], path, path[1:], strict=False):
        costs = [np.square(codebook - codebook[x]).sum(axis=1) for x in (before, 8)]
        assert code == ((1 - t) * costs[0] + t * costs[1]).argmin()
