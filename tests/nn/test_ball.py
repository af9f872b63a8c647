"""Against the Poincaré ball's own formulas, in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

from lvae_jax.nn.distributions import DiagonalGaussian
from lvae_jax.nn.manifolds import WrappedNormal
from lvae_jax.probes.geometry import geodesic_path, hyperbolic_path, spherical_path

C = 0.7
MEAN, LOG_VARIANCE = np.array([1.5, -0.8, 0.3]), np.array([-1.0, 0.2, -0.4])


def length(x):
    return np.linalg.norm(x, axis=-1, keepdims=True)


def in_ball(z):
    z = np.asarray(z, np.float64)
    return np.tanh(C**0.5 * length(z) / 2) * z / (C**0.5 * length(z))


def plus(x, y):
    xy, xx, yy = (C * (a * b).sum(-1, keepdims=True) for a, b in [(x, y), (x, x), (y, y)])
    return ((1 + 2 * xy + yy) * x + (1 - xx) * y) / (1 + 2 * xy + xx * yy)


def distance(a, b):
    return 2 / C**0.5 * np.arctanh(C**0.5 * length(plus(-in_ball(a), in_ball(b))))[..., 0]


@jax.jit
def drawn(mean, log_variance, curvature=C):
    key, means = jax.random.key(0), jnp.broadcast_to(mean, (4000, len(mean)))
    own = WrappedNormal(means, log_variance, curvature)
    step = DiagonalGaussian(jnp.zeros_like(means), log_variance).sample(key)
    return (z := own.sample(key)), own.log_prob(z), step


def test_a_draw_is_the_mobius_sum_and_has_the_published_density():
    z, log_prob, step = map(np.asarray, drawn(MEAN, LOG_VARIANCE))
    np.testing.assert_allclose(in_ball(z), plus(in_ball(MEAN), in_ball(step)), atol=1e-5)
    np.testing.assert_allclose(distance(MEAN, z), length(step)[:, 0], atol=1e-3)
    assert (C**0.5 * length(in_ball(z))).max() < 1

    def log_volume(x):
        return 2 * np.log(np.sinh(C**0.5 * length(x)) / (C**0.5 * length(x)))[:, 0]

    by_volume = norm.logpdf(step, scale=np.exp(LOG_VARIANCE / 2)).sum(axis=1) - log_volume(step)
    np.testing.assert_allclose(log_prob, by_volume + log_volume(z), atol=1e-3)


def test_the_density_sums_to_one():
    line = np.linspace(-9, 9, 400, dtype=np.float32)
    grid = np.stack(np.meshgrid(line, line), axis=-1)
    logs = jax.jit(WrappedNormal(jnp.array([1.0, 0.5]), jnp.array([-0.5, 0.0]), C).log_prob)(grid)
    assert np.exp(logs).sum() * (line[1] - line[0]) ** 2 == pytest.approx(1, abs=2e-3)


def test_in_a_nearly_flat_space_the_kl_is_the_gaussians():
    z, log_prob, _ = drawn(MEAN, LOG_VARIANCE, 1e-6)
    expected = (MEAN**2 + np.exp(LOG_VARIANCE) - LOG_VARIANCE - 1).sum() / 2
    assert np.mean(log_prob - norm.logpdf(z).sum(axis=1)) == pytest.approx(expected, abs=0.08)


def test_gradients_are_finite_at_the_origin_and_the_rim():
    def kl(mean, log_variance):
        own = WrappedNormal.with_bounded_mean(DiagonalGaussian(mean, log_variance), 1.0)
        z = own.sample(jax.random.key(0))
        return (own.log_prob(z) - DiagonalGaussian.standard(256).log_prob(z)).sum()

    cases = np.array([(m, v) for m in (0, 1e4) for v in (-20, 0, 20)], np.float32)
    found = jax.jit(jax.value_and_grad(kl, (0, 1)))(*np.repeat(cases.T[..., None], 256, axis=2))
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(found))


def test_a_geodesic_makes_no_detour_and_keeps_an_even_pace():
    start, end = MEAN, np.array([-0.5, 2.0, 1.0])
    path = hyperbolic_path(start, end, 7, -C)
    np.testing.assert_allclose(distance(path[:-1], path[1:]), distance(start, end) / 6, rtol=1e-6)
    assert length(path[3]) < length((start + end) / 2)
    np.testing.assert_array_equal(path[[0, -1]], [start, end])
    for ends in [(start, start), (start, -start), (0 * start, end)]:
        assert np.isfinite(hyperbolic_path(*ends, 5, -C)).all()


def test_each_part_of_a_latent_takes_its_own_geodesic():
    start, end = np.random.default_rng(0).normal(size=(2, 7))
    path = geodesic_path(start, end, 5, [(3, 1.0), (2, -C), (2, 0.0)])
    np.testing.assert_allclose(path[:, :3], spherical_path(start[:3], end[:3], 5))
    np.testing.assert_allclose(path[:, 3:5], hyperbolic_path(start[3:5], end[3:5], 5, -C))
    np.testing.assert_allclose(path[:, 5:], np.linspace(start[5:], end[5:], 5))
