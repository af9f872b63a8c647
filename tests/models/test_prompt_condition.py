import jax
import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.models.batch import Batch
from lvae_jax.models.generation import Decoding
from lvae_jax.nn.steering import NO_STEERING
from lvae_jax.runtime.text_rows import TextRows, prompt_ids
from tests.every_recipe import smallest
from tests.support import SENTENCES, model_of, untrained, write_rows

PROMPTS = ["cats", "the tall farmers eat", "cats", ""]
Z = np.tile(np.random.default_rng(0).normal(size=32).astype("f"), (4, 1))


@pytest.fixture(scope="module")
def runner():
    return untrained(smallest("transformer-cvae", decoder__layers=2), jitter=0.05)


def test_the_prior_and_the_likelihood_depend_on_the_prompt_and_an_empty_one_is_none(runner):
    prompts = prompt_ids(runner.spec, PROMPTS)
    prior = runner.prior(TextRows(prompt=prompts))
    np.testing.assert_array_equal(prior.mean[0], prior.mean[2])
    assert abs(prior.mean[0] - prior.mean[1]).max() > 0.01
    assert not np.any([x[3] for x in prior])
    targets = runner.spec.tokenize(SENTENCES[:1] * 4, "decoder")
    nll = runner.nll(TextRows(target=targets, prompt=prompts), Z)
    assert nll[0] == pytest.approx(nll[2], abs=1e-5) != pytest.approx(nll[1], abs=1e-3)
    assert nll[3] == pytest.approx(runner.nll(TextRows(target=targets), Z)[3], abs=1e-4)


def test_the_text_goes_on_from_the_prompt_as_one_sequence_would(runner):
    """With the text's positions after the prompt's."""
    network, prompts = runner.network, prompt_ids(runner.spec, PROMPTS[1:2])
    prompt, text = prompts[prompts > 0][None] - 1, np.array([[0, 5, 6, 7]])

    def both_ways(backbone, condition):
        whole = np.c_[prompt, text]
        steering = condition.steering(condition.read(Batch(prompt=prompts), backbone), None)
        apart = backbone(text, text >= 0, steering, prompt.shape[1])[-1]
        return apart, backbone(whole, whole >= 0, NO_STEERING)[-1][:, prompt.shape[1] :]

    found = jax.jit(both_ways)(network.decoder.backbone, network.condition)
    np.testing.assert_allclose(*found, atol=1e-5)


@pytest.mark.large
def test_cached_decoding_takes_each_rows_own_prompt(runner):
    prompts = prompt_ids(runner.spec, PROMPTS)
    alone = [
        runner.decode(Z[:1], Decoding(), text=TextRows(prompt=row[None]))[0] for row in prompts
    ]
    assert model_of(runner).decode(Z, prompts=PROMPTS) == alone


def test_prompts_are_counted_and_a_long_one_is_cut_only_on_request(runner, caplog):
    with pytest.raises(lvae.InputError, match="2 are given for 4 rows"):
        model_of(runner).decode(Z, prompts=PROMPTS[:2])
    with pytest.raises(lvae.InputError, match=r"^prompt 1: the prompt has .* but the limit is 6;"):
        prompt_ids(runner.spec, [" ".join(SENTENCES)])
    assert prompt_ids(runner.truncating.spec, [" ".join(SENTENCES)]).shape == (1, 7)
    assert "1 of 1 prompts were truncated" in caplog.text


@pytest.mark.large
@pytest.mark.parametrize("name", ["transformer-cvae", "t-cvae"])
def test_one_prompt_gives_its_several_texts(name, cli, tmp_path):
    rows = [
        {"text": text, "prompt": SENTENCES[n // 4 * 4][:-6]} for n, text in enumerate(SENTENCES)
    ]
    config = smallest(name, decoder__tuning="full", terms__kl__beta=0.3, terms__kl__cycles=1)
    config = config.with_training(steps=400, learning_rate=5e-3, batch_size=16)
    data = write_rows(tmp_path / "rows.jsonl", rows)
    model = lvae.train(config, data, tmp_path / "run", checkpoint_every=400)
    samples = cli("sample", tmp_path / "run", "-n", 32, "--prompt", "birds")[1].splitlines()
    assert np.mean([text in SENTENCES[12:] for text in samples]) > 0.7
    assert len(set(samples) & set(SENTENCES[12:])) > 1
    assert lvae.evaluate(model, data)["exact_match"] > 0.8
