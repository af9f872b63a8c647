"""The parts, joined."""

import jax
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.models.encoders import fit_whitening
from lvae_jax.models.injections import Cue
from tests.support import SENTENCES, small_config, untrained

Z = np.random.default_rng(0).normal(size=(3, 16)).astype("f")
POOLINGS = ["mean", "sqrt_mean", "weighted_mean", "max", "cls", "last", "pooler", "attention"]


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_vector_does_not_depend_on_its_batch(pooling):
    runner = untrained(small_config(encoder__pooling=pooling, encoder__states="-1"), jitter=0.1)
    rows = runner.spec.tokenize(SENTENCES[:4], "encoder")
    pooled = jax.jit(runner.network.pooled)
    together = pooled(rows.padded(np.arange(4), 12))
    np.testing.assert_allclose(pooled(rows.padded([0], rows.lengths[0]))[0], together[0], atol=1e-5)
    assert not np.allclose(together[0], together[1], atol=1e-3)


def test_tied_memory_is_one_vector_a_layer_as_both_key_and_value():
    config = small_config(decoder__layers=2, injections="memory", injections__memory__tied=True)
    runner = untrained(config, jitter=0.1)
    steering = runner.network.injections["memory"](Cue(Z, None))
    for layer, (keys, values) in enumerate(steering.memory):
        kernel, bias = (
            runner.weights[f"injections/memory/layers/{layer}/{n}"] for n in ("kernel", "bias")
        )
        np.testing.assert_allclose(keys.reshape(3, -1), Z @ kernel + bias, atol=1e-5)
        np.testing.assert_array_equal(keys, values)


def test_memory_dropout_acts_in_training_only():
    config = small_config(
        injections="memory", injections__memory__dropout=0.25, injections__memory__slots=8
    )
    memory = untrained(config, jitter=0.1).network.injections["memory"]
    plain, dropped = (memory(Cue(Z, None, key)).memory[0].keys for key in (None, jax.random.key(0)))
    assert (plain != 0).all()
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.04)
    np.testing.assert_allclose(dropped[dropped != 0], plain[dropped != 0] / 0.75, rtol=1e-5)


def test_training_on_cached_features_equals_training_on_tokens():
    runner = untrained(small_config(), jitter=0.1)
    source, target = (runner.spec.tokenize(["cats sleep"] * 2, s) for s in ("encoder", "decoder"))
    cached = runner.pooled(source)
    apply = jax.jit(lambda batch: runner.network(batch, jax.random.key(0)))
    tokens, targets = (Tokens(*side.padded(np.arange(2), 6)) for side in (source, target))
    first, second = (apply(Batch(x, targets, np.ones(2, "f"))) for x in (cached, tokens))
    np.testing.assert_allclose(first.nll, second.nll, rtol=1e-5)
    assert not np.allclose(first.z[0], first.z[1])  # each sentence has its own noise


def test_whitening_matches_scikit_learn():
    random = np.random.default_rng(0)
    x = (random.normal(size=(5000, 6)) @ random.normal(size=(6, 6)) + 3).astype("f")
    fitted, pca = fit_whitening(x, 4), PCA(4)
    wanted = pca.fit_transform(StandardScaler().fit_transform(x))
    wanted /= np.sqrt(pca.explained_variance_ + 1)
    np.testing.assert_allclose((x - fitted["mean"]) @ fitted["directions"], wanted, atol=2e-3)


@pytest.mark.parametrize("x", [[[1, 2]], [[1, 2]] * 3, [[0, 0]] * 3, [[1, 5], [2, 5], [4, 5]]])
def test_whitening_of_constant_features_is_finite(x):
    assert np.abs(fit_whitening(np.array(x, "f"), 2)["directions"]).max() < 1e4
