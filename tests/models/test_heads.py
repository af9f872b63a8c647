import jax
import numpy as np
import pytest
from flax import nnx
from scipy import special
from scipy.spatial import distance

from lvae_jax.models.heads import CrossEncoderHead, CrossEncoderScorer, SiameseHead, SiameseScorer

VECTORS = np.random.default_rng(0).normal(size=(5, 3, 4)).astype("f")


def comparison(objective, **settings):
    return SiameseScorer(SiameseHead(objective=objective, **settings), 4, nnx.Rngs(0))


def test_regression_is_the_squared_error_of_the_cosine():
    scores = np.linspace(0, 1, 5)
    cosines = np.array([1 - distance.cosine(u, v) for u, v, _ in VECTORS])
    found = comparison("regression").loss(VECTORS, scores)
    np.testing.assert_allclose(found, (cosines - scores) ** 2, atol=1e-6)


def test_classification_reads_both_vectors_and_their_absolute_difference():
    head, labels = comparison("classification", labels=("a", "b", "c")), np.array([0, 2, 1, 1, 0])
    u, v = VECTORS[:, 0], VECTORS[:, 1]
    logits = np.c_[u, v, abs(u - v)] @ head.classifier.kernel[...]
    expected = -special.log_softmax(logits, axis=1)[np.arange(5), labels]
    np.testing.assert_allclose(head.loss(VECTORS, labels), expected, atol=1e-6)


def test_a_triplet_costs_what_it_lacks_of_the_margin():
    vectors = np.array([[[0, 0], [3, 4], [0, 1]], [[0, 0], [0, 1], [3, 4]]], "f")
    assert comparison("triplet", margin=2).loss(vectors, None).tolist() == [6, 0]


@pytest.mark.parametrize("objective", ["regression", "triplet"])
@pytest.mark.parametrize("value", [0.0, 1.0])
def test_equal_and_zero_vectors_have_finite_gradients(objective, value):
    head = comparison(objective)
    gradient = jax.grad(lambda x: head.loss(x, np.ones(2)).sum())(np.full((2, 3, 4), value, "f"))
    assert np.isfinite(gradient).all()


def test_a_cross_encoder_fits_scores_by_binary_cross_entropy():
    head = CrossEncoderScorer(CrossEncoderHead(objective="regression"), 4, nnx.Rngs(0))
    found = head.loss(np.array([[np.log(3)]], "f"), np.array([0.5], "f"))
    assert found == pytest.approx(-0.5 * np.log(0.75) - 0.5 * np.log(0.25))
