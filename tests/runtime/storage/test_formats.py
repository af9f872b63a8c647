"""What each released format stored. The `format_*` folders must never be regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime.storage.load import open_stored, untrained_encoder
from lvae_jax.runtime.storage.run_folder import FORMAT_VERSION
from tests.support import records, stored_model

VERSIONS = range(1, FORMAT_VERSION + 1)


def stored(version):
    return Path(__file__).with_name(f"format_{version}")


def check_model(model, expected):
    np.testing.assert_allclose(model.encode(expected["texts"]), expected["z"], atol=1e-4)
    assert model.decode(expected["z"]) == expected["decoded"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_stopped_run_opens_and_resumes_as_its_release_would(version, tmp_path):
    """Each was stopped at step 100. `resumed.json` is the log that its own release went on with."""
    expected = json.loads((stored(version) / "expected.json").read_text())
    folder = shutil.copytree(stored(version) / "run", tmp_path / "run")
    check_model(model := lvae.load(folder), expected)
    lvae.train(model.config, expected["texts"], folder, checkpoint_every=150)
    wanted = json.loads((stored(version) / "resumed.json").read_text())
    found = {str(record["step"]): record["loss"] for record in records(folder)}
    assert {step: found[step] for step in wanted} == pytest.approx(wanted, rel=2e-3)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_model_folder_opens(version):
    expected = json.loads((stored(version) / "model_expected.json").read_text())
    check_model(lvae.load(stored(version) / "model"), expected)


def test_a_run_of_format_1_exports(tmp_path):
    expected = json.loads((stored(1) / "expected.json").read_text())
    check_model(lvae.load(lvae.export(stored(1) / "run", tmp_path / "model")), expected)


def test_a_sentence_encoder_opens_as_a_model_and_as_a_backbone():
    folder = stored(2) / "sentence_encoder"
    expected = json.loads((stored(2) / "sentence_encoder_expected.json").read_text())
    as_backbone = open_stored(untrained_encoder(str(folder), Layout.parse()), Layout.parse())
    for model in (stored_model(folder.name), as_backbone):
        np.testing.assert_allclose(model.encode(expected["texts"]), expected["z"], atol=1e-4)


@pytest.mark.parametrize("name", ["clusters_over_cvae", "inn_over_dsr", "dictionary_over_groups"])
def test_a_flow_and_its_base_open(name):
    expected = json.loads((stored(2) / f"{name}_expected.json").read_text())
    model = stored_model(name)
    z = model.encode(expected["texts"], roles=expected["roles"])
    np.testing.assert_allclose(z, expected["z"], atol=1e-3)
    given = expected["roles"] if name == "clusters_over_cvae" else None
    assert model.decode(z, roles=given) == expected["decoded"]
    if name == "dictionary_over_groups":
        assert model.define(expected["words"]) == expected["defined"]


def opened_with_its_record(name):
    return stored_model(name), json.loads((stored(2) / f"{name}_expected.json").read_text())


@pytest.mark.parametrize("name", ["averaged_codes", "typed_gumbel_codes"])
def test_a_model_of_codes_opens(name):
    model, expected = opened_with_its_record(name)
    assert model.encode(expected["texts"], indices=True).tolist() == expected["z"]
    assert model.decode(expected["z"]) == expected["decoded"]


@pytest.mark.parametrize("name", ["one_vector", "ordered"])
def test_a_t5_bottleneck_and_an_ordered_code_open(name):
    check_model(*opened_with_its_record(name))


def test_codebook_features_open():
    model, expected = opened_with_its_record("codebook_features")
    assert [x.tolist() for x in model.active_codes(expected["texts"])] == expected["codes"]


@pytest.mark.parametrize("name", ["graph_vae", "sivae", "codes_beside_a_sphere"])
def test_a_model_with_a_syntax_group_opens(name):
    model, expected = opened_with_its_record(name)
    z = model.encode(expected["texts"], trees=expected["trees"])
    np.testing.assert_allclose(z, expected["z"], atol=1e-4)
    assert model.decode(expected["z"]) == expected["decoded"]


@pytest.mark.parametrize(
    "name",
    [
        "latentops_over_a_ball",
        *(
            pytest.param(name, marks=pytest.mark.large)
            for name in (
                "flow_matching_over_codes",
                "plug_ins_over_categories",
                "labelled_under_a_mixture",
                "dictionary_of_atoms",
                "prompted_with_adapters",
            )
        ),
    ],
)
def test_a_model_with_attributes_or_prompts_opens(name):
    model, expected = opened_with_its_record(name)
    z = model.encode(expected["texts"], prompts=expected["prompts"])
    np.testing.assert_allclose(z, expected["z"], atol=1e-4)
    assert model.decode(z, prompts=expected["prompts"]) == expected["decoded"]
    if wanted := expected["attributes"]:
        edit = lvae.control.edit(model, expected["texts"][0], attributes=wanted, rounds=0)
        np.testing.assert_allclose(edit.z, expected["moved"], atol=2e-2)
