import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax

from lvae_jax import InputError
from lvae_jax.data.example import Example, errors_with_origins
from lvae_jax.runtime.stacked_models import base_of, flow_of
from lvae_jax.runtime.trained_model import runner_of
from tests.support import SENTENCES, compilations, model_of, stored_model


def test_sentences_come_back_by_every_search(model):
    z = model.encode(SENTENCES)
    assert (z.shape, z.dtype) == ((16, 16), np.float32)
    assert model.decode(z) == model.reconstruct(SENTENCES) == SENTENCES
    assert model.decode(z, beams=3) == model.decode(z, temperature=0.2, top_p=0.5) == SENTENCES


def test_the_two_sides_have_unlike_vocabularies(model):
    tokenizers = runner_of(model).spec.tokenizers
    assert tokenizers["encoder"].pieces(["cats"]) != tokenizers["decoder"].pieces(["cats"])


def test_one_sentence_or_vector_counts_as_one_row(model):
    z = model.encode(SENTENCES[5])
    np.testing.assert_allclose(z[0], model.encode(SENTENCES)[5], atol=1e-4)
    for form in (z, z[0], z[0].tolist(), jnp.asarray(z), z.astype(np.float64)):
        assert model.decode(form) == [SENTENCES[5]]


def test_many_rows_keep_their_order(model):
    texts = [SENTENCES[i] for i in np.random.default_rng(0).integers(16, size=150)]
    assert model.reconstruct(iter(texts)) == texts


def test_nothing_in_nothing_out(model):
    assert model.encode([]).shape == (0, 16)
    assert model.decode(np.zeros((0, 16))) == model.reconstruct([]) == []


def test_the_model_can_say_tokens_that_training_never_showed(model):
    seen = set("".join(SENTENCES))
    assert set("".join(model.sample(16, temperature=5.0))) - seen


def test_samples_follow_the_seed_and_not_the_batch(model):
    many = model.sample(16, temperature=5.0, seed=1)
    assert model.sample(9, temperature=5.0, seed=1) == many[:9]
    assert model.sample(16, temperature=5.0, seed=2) != many
    assert len(set(model.decode(np.zeros((16, 16)), temperature=5.0))) > 12  # rows differ


def test_repeat_calls_compile_nothing(model):
    with compilations() as first:
        model.reconstruct(SENTENCES[:9], beams=2)
    with compilations() as second:
        model.reconstruct(SENTENCES[3:], beams=2)
    assert first
    assert not second


def test_a_long_sentence_is_refused_by_its_row(model):
    texts = ["cats sleep", "cats " * 12, "cats " * 13, "birds " * 500]
    assert (model.count_tokens(texts).tolist(), model.max_tokens) == ([2, 12, 13, 500], 12)
    assert model.encode(texts[:2]).shape == (2, 16)
    for method in (model.encode, model.reconstruct):
        with pytest.raises(InputError, match=r"^sentence 3: .* 13 tokens, .* 12 \(2 of 4 "):
            method(texts)


def test_a_refusal_names_the_line_of_the_example(model):
    long = "cats " * 13
    examples = [Example("cats", origin="a:1"), Example("birds", {"premises": [long]}, "a:7")]
    with (
        pytest.raises(InputError, match=r"^a:7: the sentence has 13"),
        errors_with_origins(examples),
    ):
        model.encode(long)


def test_truncation_keeps_the_first_tokens_and_counts_the_sentences(model, capsys):
    texts = ["cats sleep", "cats " * 12 + "sleep", "birds " * 500]
    wanted = model.encode(["cats sleep", "cats " * 12, "birds " * 12])
    assert not capsys.readouterr().err
    np.testing.assert_array_equal(model.encode(texts, truncate=True), wanted)
    assert "2 of 3 sentences were truncated; the first is sentence 2" in capsys.readouterr().err
    np.testing.assert_array_equal(model.with_truncation().encode(texts), wanted)
    with pytest.raises(InputError, match="13 tokens"):  # the model itself has not changed
        model.encode(texts)


def test_a_sentence_must_fit_the_decoder_too(model):
    runner = runner_of(model)
    config = model.config.with_settings({"decoder.first_position": 509})  # of 512
    spec = dataclasses.replace(runner.spec, config=config)
    narrow = model_of(dataclasses.replace(runner, spec=spec))
    assert (narrow.count_tokens("cats need water").tolist(), narrow.max_tokens) == ([3], 2)
    with pytest.raises(InputError, match="3 tokens, but the limit is 2;"):
        narrow.encode("cats need water")


@pytest.mark.parametrize(
    ("z", "message"),
    [
        (np.zeros((2, 7)), "width 7, but this model's is 16"),
        (np.zeros((1, 2, 16)), r"shape \(rows, 16\)"),
        (3.0, r"shape \(rows, 16\)"),
        (["cats"], "real numbers"),
        ([[1.0], [1.0, 2.0]], "real numbers"),
        (np.zeros(16, complex), "real numbers"),
        (np.array([[0.0] * 16, [1e300] * 16]), "row 2 .* NaN or infinity"),
    ],
)
def test_bad_latents_are_named(model, z, message):
    with pytest.raises(InputError, match=message):
        model.decode(z)


def test_an_unknown_decoding_option_suggests_the_nearest(model):
    with pytest.raises(InputError, match="did you mean 'beams'"):
        model.sample(num_beams=2)


def test_log_prob_sums_the_log_softmax_of_each_token_and_the_end_token(model):
    z = np.roll(model.encode(SENTENCES), 1, axis=0)  # another's, so that no score is near 0
    batch = model.prepare(SENTENCES)
    logits = np.asarray(jax.jit(model.functional.logits)(model.params, z, batch), float)
    chosen = np.take_along_axis(log_softmax(logits, axis=-1), batch.target.ids[..., None], axis=-1)
    assert batch.target.mask.sum(axis=1).tolist() == [len(x.split()) + 1 for x in SENTENCES]
    wanted = (chosen[..., 0] * batch.target.mask).sum(axis=1)
    assert wanted.max() < -1
    np.testing.assert_allclose(model.log_prob(SENTENCES, z), wanted, rtol=1e-4)


def test_log_prob_pairs_one_text_or_one_vector_with_all(model):
    z = model.encode(SENTENCES)
    of_vector, of_text = model.log_prob(SENTENCES, z[5]), model.log_prob(SENTENCES[9], z)
    assert (of_vector.argmax(), of_text.argmax()) == (5, 9)
    assert of_vector[9] == pytest.approx(of_text[5], rel=1e-5)
    assert model.log_prob([], z[0]).shape == (0,)


def test_the_posterior_is_centred_on_encode_and_its_draws_have_its_variance(model):
    posterior = model.posterior(SENTENCES)
    mean, variance = np.asarray(posterior.mean()), np.asarray(posterior.variance())
    np.testing.assert_allclose(mean, model.encode(SENTENCES), atol=1e-5)
    draws = np.asarray(posterior.sample(seed=0, sample_shape=4000))
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.1)
    wanted = stats.norm.logpdf(draws[0], mean, variance**0.5).sum(axis=1)
    np.testing.assert_allclose(posterior.log_prob(draws[0]), wanted, atol=1e-2)


def test_a_flow_moves_log_prob_and_the_posterior_to_its_own_latents():
    model = stored_model("inn_over_dsr")
    base = base_of(model)
    z, base_z = model.encode(SENTENCES), base.encode(SENTENCES)
    assert np.abs(z - base_z).max() > 0.1
    found, wanted = model.log_prob(SENTENCES, z), base.log_prob(SENTENCES, base_z)
    np.testing.assert_allclose(found, wanted, atol=1e-2)
    draws = [np.asarray(x.posterior(SENTENCES).sample(seed=0)) for x in (model, base)]
    np.testing.assert_allclose(flow_of(model).inverse(draws[0]), draws[1], atol=1e-2)


@pytest.mark.parametrize("prefix", [None, "old dogs"])
def test_the_n_best_are_distinct_best_first_and_scored_as_log_prob_does(model, prefix):
    z = model.encode(SENTENCES)
    found = model.decode_n_best(z, 3, prefix=prefix)
    assert [best.text for best, *_ in found] == model.decode(z, beams=3, prefix=prefix)
    assert max(map(len, found)) == 3
    for hypotheses in found:
        texts, scores = zip(*hypotheses, strict=True)
        assert len(set(texts)) == len(texts)
        assert list(scores) == sorted(scores, reverse=True)
        assert all(text.startswith(prefix or "") for text in texts)
    rows, texts, scores = zip(*((n, *x) for n, own in enumerate(found) for x in own), strict=True)
    np.testing.assert_allclose(scores, model.log_prob(texts, z[list(rows)]), atol=1e-3)


def test_a_length_penalty_ranks_the_n_best_by_their_score_a_token(model):
    z = model.encode(SENTENCES)
    found = model.decode_n_best(z, 3, prefix="old dogs", length_penalty=1)
    for hypotheses in found:
        texts, scores = zip(*hypotheses, strict=True)
        tokens = runner_of(model).spec.tokenizers["decoder"].count(texts) + 1
        assert (np.diff(scores / tokens) <= 0).all()
    assert any((np.diff([x.log_prob for x in own]) > 0).any() for own in found)


def test_a_prefix_is_forced_and_the_latent_decides_the_rest(model):
    z = model.encode(SENTENCES)
    assert model.decode(z, prefix=[text.split()[0] for text in SENTENCES]) == SENTENCES
    assert model.decode(z, prefix="") == SENTENCES
    assert all(text.startswith("birds need") for text in model.decode(z, prefix="birds need"))
    found = model.decode(z, prefix=["birds need"] + [""] * 15)
    assert (found[0].split()[:2], found[1:]) == (["birds", "need"], SENTENCES[1:])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, z: m.log_prob(["cats", "birds"], z), "texts: 2 are given for 3 rows"),
        (lambda m, z: m.log_prob("cats " * 13, z), "sentence 1: the sentence has 13 tokens"),
        (lambda m, z: m.posterior([]), "texts: there must be at least one"),
        (lambda m, z: m.decode(z, prefix=["cats", "birds"]), "prefix: 2 are given for 3 rows"),
        (lambda m, z: m.decode(z, prefix="cats " * 12), "has 12 tokens, but max_length is 12"),
        (lambda m, z: m.decode(z, prefix="cats " * 13), "prefix 1: .* 13 tokens"),
        (lambda m, z: m.decode_n_best(z, 0), "n must be"),
        (lambda m, z: m.prepare("cats sleep", length=2), "length is 2, but a sentence needs"),
        (lambda m, z: m.detokenize(z), "ids must be rows of whole numbers"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model, np.zeros((3, 16)))
