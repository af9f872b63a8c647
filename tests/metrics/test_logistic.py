import jax
import numpy as np
from sklearn.linear_model import LogisticRegression

from lvae_jax.metrics import logistic
from lvae_jax.metrics.factors import factor_labels


def test_each_task_matches_scikit_learn_on_its_own_rows():
    random = np.random.default_rng(0)
    x = (random.normal(size=(300, 5)) * [1, 10, 0.1, 1, 0] + 3).astype("f")
    noisy = x[:, 0] + x[:, 1] / 10 + random.normal(size=300)
    y, used = np.c_[noisy > 3.5, np.digitize(noisy, [2, 4])], random.random((300, 2)) < 0.8

    @jax.jit
    def chances(x, y):
        labels = factor_labels(y, 8)
        return logistic.log_softmax(logistic.fit(x, labels, used, 10.0)(x), labels)

    with jax.default_matmul_precision("highest"):
        found = np.exp(chances(x, y))
    for task, columns in enumerate([slice(0, 2), slice(2, 5)]):
        theirs = LogisticRegression(C=0.1, tol=1e-8, max_iter=5000)
        theirs.fit(x[used[:, task]].astype(float), y[used[:, task], task])
        np.testing.assert_allclose(found[:, columns], theirs.predict_proba(x), atol=5e-3)
