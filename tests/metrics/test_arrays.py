import numpy as np

from lvae_jax.metrics.arrays import normalize_rows


def test_rows_get_unit_length_in_their_own_precision_and_zeros_stay():
    found = normalize_rows(np.array([[3, -4], [0, 0]], np.float32))
    np.testing.assert_allclose(found, [[0.6, -0.8], [0, 0]], rtol=1e-6)
    assert found.dtype == np.float32
