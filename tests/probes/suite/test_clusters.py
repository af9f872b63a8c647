import numpy as np
import pytest
from sklearn import metrics
from sklearn.manifold import trustworthiness

from lvae_jax.probes.suite import clusters
from lvae_jax.probes.suite.clusters import cone_scores, macro_scores, separation_scores

RANDOM = np.random.default_rng(0)
CLASSES = np.tile(np.arange(4), 60)
ORTHANTS = abs(RANDOM.normal(size=(240, 6))) * np.tile(
    [[1, 1], [1, -1], [-1, 1], [-1, -1]], (60, 3)
)


def test_scores_match_scikit_learn():
    said = np.where(RANDOM.random(240) < 0.5, CLASSES % 3, RANDOM.integers(3, size=240))
    rest = metrics.precision_recall_fscore_support(CLASSES, said, average="macro", zero_division=0)
    assert macro_scores(CLASSES, said) == pytest.approx(
        (metrics.accuracy_score(CLASSES, said), *rest[:3])
    )
    cosines = (RANDOM.random((240, 4)) / 2 + np.eye(4)[CLASSES] / 5).round(1)
    assert cone_scores(cosines, CLASSES)[0] == pytest.approx(
        metrics.roc_auc_score(np.eye(4)[CLASSES], cosines)
    )
    assert cone_scores(np.eye(4)[CLASSES] / 2, CLASSES)[1] == pytest.approx(60)


def test_orthants_come_apart_and_shuffled_or_collapsed_codes_do_not():
    found = separation_scores(ORTHANTS, RANDOM.permutation(ORTHANTS), CLASSES, RANDOM)
    collapsed = separation_scores(0 * ORTHANTS, 0 * ORTHANTS, CLASSES, RANDOM)
    for name in ("knn_accuracy", "bayes_accuracy", "svm_accuracy", "cone_auc"):
        chance = 0.5 if name == "cone_auc" else 0.25
        assert found[name].value > 0.97
        assert found[name].random == pytest.approx(chance, abs=0.08)
        assert collapsed[name].value == chance


@pytest.mark.parametrize("name", clusters.MAPS)
def test_maps_keep_neighbours_and_follow_the_seed(name):
    points = clusters.project_to_plane(name, ORTHANTS[:80], 1)
    assert trustworthiness(ORTHANTS[:80], points) > 0.88
    np.testing.assert_array_equal(clusters.project_to_plane(name, ORTHANTS[:80], 1), points)
    for awkward in (ORTHANTS[:5], ORTHANTS[:9, :1], np.ones((9, 3)), np.sign(ORTHANTS[:40])):
        assert np.isfinite(clusters.project_to_plane(name, awkward, 0)).sum() == 2 * len(awkward)
