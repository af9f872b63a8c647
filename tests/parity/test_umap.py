"""Against umap-learn, which takes minutes to compile."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

from lvae_jax.probes.suite import clusters


@pytest.mark.large
def test_the_same_graph_and_as_good_a_layout():
    import umap

    digits = load_digits().data[:600] + np.random.default_rng(0).normal(0, 0.01, (600, 64))
    theirs = umap.UMAP(random_state=0, n_jobs=1).fit(digits)
    np.testing.assert_allclose(clusters.neighbour_graph(digits), theirs.graph_.toarray(), atol=3e-3)
    assert clusters.umap_curve() == pytest.approx(umap.umap_.find_ab_params(1.0, 0.1))
    ours, wanted = (
        trustworthiness(digits, x) for x in (clusters.umap(digits, 0), theirs.embedding_)
    )
    print(f"trustworthiness {ours:.3f}, and umap-learn's {wanted:.3f}")
    assert ours > wanted - 0.005
