import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from scipy import stats

from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.nn.distributions import DiagonalGaussian

Q = DiagonalGaussian(jnp.array([0.0, 1.0, -2.0]), jnp.array([0.0, 0.0, -1.0]))
DEVIATION = np.exp(np.array([0.0, 0.0, -0.5]))


def test_kl_matches_the_closed_form():
    wanted = [0, 0.5, (4 + np.exp(-1)) / 2]
    np.testing.assert_allclose(Q.kl(DiagonalGaussian.standard(3)), wanted, atol=1e-6)


def test_density_and_samples_match_scipy():
    z = np.asarray(Q.sample(jax.random.key(0), (2000,)))
    reference = stats.norm(np.asarray(Q.mean), DEVIATION)
    np.testing.assert_allclose(Q.log_prob(z), reference.logpdf(z).sum(axis=1), rtol=1e-5)
    assert stats.kstest(reference.cdf(z).ravel(), "uniform").pvalue > 0.01


def test_extreme_log_variances_stay_finite():
    bottleneck = Gaussian(size=8).build(4, 1, nnx.Rngs(0))

    def loss(features):
        evidence = bottleneck.evidence(features)
        z = bottleneck.draw(evidence, jax.random.key(0))
        found = bottleneck.densities(evidence, z)
        return found.kl.sum() + found.posterior.log_prob(z).sum()

    features = jnp.array([[1e5, -1e5, 3e4, 0.0]])
    assert np.ptp(bottleneck.evidence(features).log_variance) == 40
    value, gradient = jax.jit(jax.value_and_grad(loss))(features)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
