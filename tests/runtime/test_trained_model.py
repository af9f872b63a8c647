"""What every kind of model has: a limit on its text, and weights that can be replaced."""

import numpy as np
import pytest

import lvae_jax as lvae
from tests.support import SENTENCES, stored_model

KERNEL = "bottleneck/mean/kernel"


@pytest.mark.parametrize(
    ("name", "call", "place"),
    [
        ("sentence_encoder", lambda model, texts: model.encode(texts), "sentence 3"),
        ("sentence_encoder", lambda model, texts: model.similarity(["cats"] * 3, texts), "pair 3"),
        ("codebook_features", lambda model, texts: model.active_codes(texts), "sentence 3"),
        ("averaged_codes", lambda model, texts: model.reconstruct(texts), "sentence 3"),
        ("typed_gumbel_codes", lambda model, texts: model.infer([[x] for x in texts]), "input 3"),
        ("inn_over_dsr", lambda model, texts: model.encode(texts), "sentence 3"),
    ],
)
def test_one_token_too_many_is_refused(name, call, place):
    model = stored_model(name)
    limit = model.max_tokens
    texts = ["cats", "cats " * limit, "cats " * (limit + 1)]
    assert model.count_tokens(texts).tolist() == [1, limit, limit + 1]
    with pytest.raises(lvae.InputError, match=f"^{place}: the sentence has {limit + 1} tokens, "):
        call(model, texts)


def changed(params, half, name, array):
    return params._replace(**{half: getattr(params, half) | {name: array}})


def test_new_weights_give_new_vectors_and_survive_export(model, tmp_path):
    z, params = model.encode(SENTENCES), model.params
    doubled = {name: 2 * x for name, x in params.trainable.items() if "bottleneck/mean/" in name}
    copies = {name: np.array(x) for name, x in params.frozen.items()}  # equal, but not the same
    other = model.with_params(lvae.Params(params.trainable | doubled, copies))
    np.testing.assert_allclose(other.encode(SENTENCES), 2 * z, atol=1e-5)  # the map is linear
    exported = lvae.load(lvae.export(other, tmp_path / "model"))
    np.testing.assert_allclose(exported.encode(SENTENCES), 2 * z, atol=1e-5)
    assert "## Scores" not in (tmp_path / "model/README.md").read_text()  # those were the run's
    np.testing.assert_array_equal(model.encode(SENTENCES), z)


def test_changing_the_dictionaries_of_params_leaves_the_model_alone(model):
    model.params.trainable.clear()
    assert KERNEL in model.params.trainable


def test_truncation_is_kept_with_new_weights(model):
    other = model.with_truncation().with_params(model.params)
    np.testing.assert_array_equal(other.encode("cats " * 13), model.encode("cats " * 12))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.trainable, "expected Params, as model.params is, not dict"),
        (lambda p: p._replace(frozen={}), "params: decoder/backbone/.* is missing"),
        (lambda p: changed(p, "trainable", "mine", np.zeros(1)), "mine is no weight of this model"),
        (lambda p: changed(p, "trainable", KERNEL, np.zeros(3)), rf"{KERNEL} has shape \(3,\)"),
        (lambda p: changed(p, "trainable", KERNEL, p.trainable[KERNEL] * np.nan), "holds NaN"),
    ],
)
def test_weights_that_do_not_fit_are_refused(model, change, message):
    with pytest.raises(lvae.InputError, match=message):
        model.with_params(change(model.params))


def test_a_model_with_a_replaced_backbone_runs_but_is_not_exported(model, tmp_path):
    name, params = "encoder/backbone/blocks/0/up/kernel", model.params
    other = model.with_params(changed(params, "frozen", name, -params.frozen[name]))
    assert np.abs(other.encode(SENTENCES) - model.encode(SENTENCES)).max() > 1e-3
    for replaced in (other, other.with_params(other.params)):
        with pytest.raises(lvae.InputError, match="frozen backbones were replaced"):
            lvae.export(replaced, tmp_path / "model")
    assert not list(tmp_path.iterdir())
