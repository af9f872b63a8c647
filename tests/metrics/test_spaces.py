import numpy as np
import pytest

from lvae_jax.metrics import latent

FIRST, OTHER = np.random.default_rng(0).normal(size=(2, 20_000, 3))


def test_information_is_that_of_correlated_gaussians():
    assert latent.shared_information(FIRST, OTHER) == pytest.approx(0, abs=2e-3)
    mixed = (0.8 * FIRST + 0.6 * OTHER) @ np.triu(np.ones((3, 3)))
    assert latent.shared_information(FIRST, mixed) == pytest.approx(-1.5 * np.log(0.36), rel=0.03)
    assert np.isfinite(latent.shared_information(FIRST, np.c_[FIRST, np.ones(len(FIRST))]))


def test_distances_have_their_closed_forms():
    assert latent.gaussian_kl(FIRST, FIRST) == latent.gaussian_wasserstein(FIRST, FIRST) == 0
    assert latent.gaussian_kl(FIRST, 2 * OTHER + 1) == pytest.approx(3 * (np.log(2) - 0.25), 0.03)
    assert latent.gaussian_wasserstein(FIRST, 2 * OTHER[:, :2] + 1) == pytest.approx(2, rel=0.03)


def test_tight_clusters_leave_no_error():
    assert latent.cluster_errors(np.tile(FIRST[:7], (9, 1))).max() < 1e-9
    assert 0.2 < latent.cluster_errors(FIRST[:500]).mean() < 0.4
