import json

import jax
import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.runtime.trained_model import origin_of
from tests.sequences import all_weights, small_features
from tests.support import SENTENCES, records, role_rows, write_rows


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features") / "run"
    lvae.train(small_features(), SENTENCES * 4, folder, checkpoint_every=120)
    return folder


@pytest.fixture(scope="module")
def features(folder):
    return lvae.load(folder)


def test_it_learns_to_speak_through_its_codes(features, folder):
    first, *_, last = records(folder)
    assert last["nll"] < first["nll"] / 4
    assert last["rebuilding"] < 1  # without the commitment it runs into the thousands
    assert sum(text in SENTENCES for text in features.sample(16, temperature=0.5)) >= 14


def test_each_token_has_its_own_few_codes_in_any_batch(features):
    found = features.active_codes(SENTENCES)
    assert features.codebooks == ("mlp0", "mlp1")
    assert all(len(set(own)) == 4 for row in found for token in row for own in token)
    np.testing.assert_array_equal(features.active_codes(SENTENCES[:1] * 16)[0], found[0])


def test_a_code_that_is_switched_on_replaces_the_sublayer_in_cached_decoding(features):
    """At full strength the sublayer's output is a constant, whatever it computed."""
    runner, vectors = origin_of(features)[0], all_weights(features)["codebooks/mlp0/codes"]
    network, tokenizer = (
        runner.spec.module.fill(runner.weights),
        runner.spec.tokenizers["decoder"],
    )

    @jax.jit
    def likeliest(tokens, vector):
        usual = network._steer([])

        def steer(said):
            def recode(layer, sublayer, x):
                own = usual(said).recode(layer, sublayer, x)
                return own.at[:, 1:].set(4 * vector) if (layer, sublayer) == (0, "mlp") else own

            return lvae.parts.Steering(recode=recode)

        return network.decoder.backbone.logits(network.decoder.hidden(tokens, steer)).argmax(-1)

    said = set()
    for code in range(6):
        [text, *_] = features.sample(16, codes=f"mlp0.{code}", strength=4, top_k=1, prompt="old")
        tokens = runner.spec.tokenize([text], "decoder").padded(np.arange(1), 13)
        first, wanted = len(tokenizer.pieces(["old"])[0]), tokens.ids[0, : tokens.mask.sum()][:12]
        found = likeliest(tokens, vectors[code])[0, : len(wanted)]
        assert text.startswith("old")
        np.testing.assert_array_equal(found[first:], wanted[first:])
        said.add(text)
    assert len(said) > 1


def test_the_commands_list_a_code_and_switch_it_on(cli, folder, features, tmp_path):
    data = write_rows(tmp_path / "roles.jsonl", role_rows())
    [found] = json.loads(
        cli("codes", folder, "--data", data, "--word", "old", "-n", 1, "--json")[1]
    )
    site, number = found["code"].split(".")
    active = features.active_codes(SENTENCES[:1] * 15 + ["old dogs sleep"])[-1]
    assert int(number) in active[0, features.codebooks.index(site)]
    assert found["words"]["old"] == 4 / found["count"]
    steered = {f"mlp1.{n}": features.sample(16, codes=f"mlp1.{n}", strength=4) for n in range(32)}
    code, *_ = (code for code, said in steered.items() if said != features.sample(16))
    said = cli("sample", folder, "-n", 16, "--code", code, "--strength", 4, "--json")[1]
    assert json.loads(said) == steered[code]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codes": "17"}, "such as mlp0.1"),
        ({"codes": "mlp9.1"}, "mlp9"),
        ({"codes": "mlp0.32"}, "at most 31"),
        ({"codes": ["mlp0.1", "mlp0.2"], "strength": 3}, "has 4 places"),
        ({"prompt": "cats " * 20}, "prompt 1: .* the limit is 12"),
    ],
)
def test_bad_steering_is_named(features, options, message):
    with pytest.raises(lvae.InputError, match=message):
        features.sample(**options)


def test_a_layer_that_is_not_there_leaves_no_folder(tmp_path):
    with pytest.raises(lvae.InputError, match="layers must be from 0 to 1"):
        lvae.train(small_features(codebooks__layers=[2]), SENTENCES, tmp_path / "run")
    assert not (tmp_path / "run").exists()
