import dataclasses

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn.neighbors import NearestNeighbors

import lvae_jax as lvae
from lvae_jax.base.errors import InputError
from lvae_jax.runtime.evaluation.autoencoder import nearest
from lvae_jax.runtime.text_rows import tokenized_rows
from lvae_jax.runtime.trained_model import runner_of
from tests.support import SENTENCES, model_of, small_config, untrained


def test_scores_of_a_model_that_knows_its_sentences(model):
    scores = lvae.evaluate(model, SENTENCES)
    assert (scores["examples"], scores["exact_match"], scores["bleu1"]) == (16, 1, 1)
    assert scores["bleu"] == pytest.approx(100)
    assert scores["shuffled_nll"] > scores["nll"] + 5
    assert scores["mutual_information"] == pytest.approx(np.log(16), abs=0.01)
    runner = runner_of(model)
    mean, log_variance = runner.evidence(tokenized_rows(runner.spec, SENTENCES))
    kl = (mean**2 + np.exp(log_variance) - log_variance - 1).sum(axis=1).mean() / 2
    assert scores["kl"] == pytest.approx(kl, rel=1e-5)
    assert scores["active_units"] == (mean.var(axis=0, ddof=1) >= 0.01).sum()


def test_limit_and_truncation_are_counted(model, capsys):
    with pytest.raises(InputError, match=r"sentence 17: the sentence has \d+ tokens"):
        lvae.evaluate(model, [*SENTENCES, "cats " * 20], include_seen=True)
    texts = ["cats " * 20, *SENTENCES]
    scores = lvae.evaluate(model, texts, limit=16, truncate=True, include_seen=True)
    assert (scores["examples"], scores["truncated"], scores["exact_match"]) == (16, 1, 15 / 16)
    assert "1 of 16 sentences" in capsys.readouterr().err


@pytest.fixture(scope="module")
def one_dimensional():
    config = small_config(
        injections="embedding", bottleneck__size=1, bottleneck__initial_log_variance=0
    )
    return untrained(config, jitter=0.07)


def test_bounds_are_exact_when_the_latent_is_ignored(one_dimensional):
    weights = {
        name: array * (not name.startswith(("bottleneck", "injections")))
        for name, array in one_dimensional.weights.items()
    }
    model = model_of(dataclasses.replace(one_dimensional, weights=weights))
    scores = lvae.evaluate(model, SENTENCES, importance_samples=3)
    assert scores["elbo"] == pytest.approx(-scores["nll"], rel=1e-5)
    assert scores["iw_perplexity"] == pytest.approx(np.exp(scores["nll_per_token"]), rel=1e-4)
    assert (scores["kl"], scores["active_units"]) == (0, 0)
    assert scores["mutual_information"] == pytest.approx(0, abs=1e-5)


def test_importance_weighting_approaches_the_integral(one_dimensional):
    runner, grid = one_dimensional, np.linspace(-6, 6, 241, dtype="f")
    targets = tokenized_rows(runner.spec, SENTENCES, targets=True)
    log_p = -np.array([runner.nll(targets, np.full((16, 1), z)) for z in grid])
    truth = logsumexp(log_p + stats.norm.logpdf(grid)[:, None], b=0.05, axis=0).mean()
    scores = lvae.evaluate(model_of(runner), SENTENCES, importance_samples=300)
    assert scores["iw_log_likelihood"] == pytest.approx(truth, abs=0.1)
    assert scores["elbo"] < truth - 0.3


def test_nearest_matches_scikit_learn():
    queries, known = (np.random.default_rng(n).normal(2, 1, size=(n, 5)) for n in (300, 40))
    search = NearestNeighbors(n_neighbors=1, metric="cosine").fit(known - known.mean(axis=0))
    wanted = search.kneighbors(queries - known.mean(axis=0))[1][:, 0]
    np.testing.assert_array_equal(nearest(queries, known), wanted)


def test_the_baseline_copies_only_known_sentences(model):
    assert lvae.evaluate(model, SENTENCES, baseline=SENTENCES[:12])["baseline_exact_match"] == 0.75
