import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard

import lvae_jax as lvae
from tests.hf_folders import write_bert, write_gpt2
from tests.support import SENTENCES, records, small_config, weights_of


@pytest.fixture(scope="module")
def local_run(tmp_path_factory):
    """A run on frozen backbones that lie in folders beside it."""
    folder = tmp_path_factory.mktemp("local")
    bert, gpt2 = write_bert(folder / "bert"), write_gpt2(folder / "gpt2")
    config = small_config(encoder__backbone=bert, decoder__backbone=gpt2, training__steps=1)
    lvae.train(config, SENTENCES, folder / "run")
    return folder / "run"


def test_a_model_folder_is_the_same_model_without_its_optimiser(cli, run, model, tmp_path):
    status, out, err = cli("export", run, "--out", tmp_path / "a", "--json")
    assert (status, json.loads(out)) == (0, {"model": str(tmp_path / "a")}), err
    lvae.export(model, tmp_path / "b")
    for name in ("a", "b"):
        exported = lvae.load(tmp_path / name)
        np.testing.assert_equal(weights_of(exported), weights_of(model))
        assert exported.config == model.config
        held = {"README.md", "metrics.jsonl", "model.json", "tokenizers", "weights"}
        assert {path.name for path in (tmp_path / name).iterdir()} == held
    assert exported.reconstruct(SENTENCES) == SENTENCES


def test_the_card_gives_the_logged_scores_and_keeps_edits(run, tmp_path):
    path = lvae.export(run, tmp_path / "a") / "README.md"
    card = ModelCard.load(path)
    assert card.data.library_name == "lvae_jax"
    assert f"| `nll` | {records(run, 'seen')[-1]['nll']:.4g} |" in card.text
    assert "sentences that it trained on" in card.text
    path.write_text("mine")
    assert (lvae.export(tmp_path / "a", tmp_path / "b") / "README.md").read_text() == "mine"


def test_with_its_backbones_it_opens_alone(local_run, tmp_path, capsys):
    wanted = weights_of(lvae.load(local_run))
    lvae.export(local_run, tmp_path / "bare")
    assert "will open only where" in capsys.readouterr().err
    lvae.export(local_run, tmp_path / "whole", with_backbones=True)
    for name in ("model.json", "README.md"):
        assert str(local_run.parent) not in (tmp_path / "whole" / name).read_text()
    away = local_run.parent.rename(tmp_path / "away")
    try:
        lvae.export((tmp_path / "whole").rename(tmp_path / "moved"), tmp_path / "again")
        shutil.rmtree(tmp_path / "moved")
        np.testing.assert_equal(weights_of(lvae.load(tmp_path / "again")), wanted)
        with pytest.raises(lvae.InputError, match="no such folder"):
            lvae.load(tmp_path / "bare")
    finally:
        away.rename(local_run.parent)
    write_gpt2(tmp_path / "again/backbones/decoder", {"wte.weight": np.zeros(1, "f")})
    with pytest.raises(lvae.InputError, match="not the decoder weights"):
        lvae.load(tmp_path / "again")


def test_nothing_is_overwritten_or_left_half_written(run, model, tmp_path, monkeypatch):
    folder = lvae.export(run, tmp_path / "a")
    with pytest.raises(lvae.InputError, match="already exists"):
        lvae.export(run, folder)
    with pytest.raises(lvae.InputError, match="holds an exported model, not a run"):
        lvae.train(model.config, SENTENCES, folder)

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", full_disk)
    with pytest.raises(lvae.InputError, match=r"b: cannot write here \(no space left"):
        lvae.export(run, tmp_path / "b")
    assert list(tmp_path.iterdir()) == [folder]


def test_force_replaces_a_model_folder_and_nothing_else(cli, run, tmp_path):
    folder = lvae.export(run, tmp_path / "a")
    (folder / "README.md").write_text("mine")
    assert "add --force" in cli("export", run, "--out", folder)[2]
    (folder / "notes.txt").touch()
    assert "notes.txt in it is no part" in cli("export", run, "--out", folder, "--force")[2]
    assert "is no model folder" in cli("export", folder, "--out", run, "--force")[2]
    assert (folder / "README.md").read_text() == "mine"
    (folder / "notes.txt").unlink()
    assert cli("export", run, "--out", folder, "--force")[0] == 0
    assert ModelCard.load(folder / "README.md").data.library_name == "lvae_jax"
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("url", ["gs://bucket/x", "s3://bucket/x", Path("hf://us/x")])
def test_a_url_never_becomes_a_local_folder(url, cli, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in [
        ("export", run, "--out"),
        ("import-langvae", run, "--out"),
        ("probe", run, "--data=grammar", "--out"),
        ("demo", "--offline", "--out"),
        ("train", "default", "--data=grammar", "--out=run", "--profile"),
    ]:
        status, _, err = cli(*command, url)
        assert (status, "cannot write to a URL" in err) == (2, True), err
    assert not list(tmp_path.iterdir())


def test_a_private_push_to_a_public_repository_is_refused(hub, cli, run, model):
    lvae.push_to_hub(model, "us/open", private=False)
    head = hub.heads["us/open"]
    status, _, err = cli("export", run, "--push-to-hub=us/open")
    assert (status, "us/open: is a public repository" in err) == (2, True), err
    assert hub.heads["us/open"] == head
    assert cli("export", run, "--push-to-hub=us/open", "--public")[0] == 0
    assert hub.heads["us/open"] != head


def test_a_pushed_model_opens_by_its_id(hub, cli, run, model, local_run):
    status, out, err = cli("export", local_run, "--push-to-hub=us/m", "--with-backbones", "--json")
    assert status == 0, err
    first = json.loads(out)["commit"].rpartition("/")[2]
    assert hub.private == {"us/m": True}
    lvae.push_to_hub(model, "us/m")
    assert not any(name.startswith("backbones") for name in hub.files("us/m"))
    assert json.loads(cli("reconstruct", "us/m", *SENTENCES, "--json")[1]) == SENTENCES
    np.testing.assert_equal(
        weights_of(lvae.load(f"us/m@{first}")), weights_of(lvae.load(local_run))
    )
    lvae.push_to_hub(run, "us/open", private=False)
    assert not hub.private["us/open"]


def test_no_code_is_downloaded(hub, model, tmp_path):
    lvae.push_to_hub(model, "us/m")
    hub.files("us/m")["modeling.py"] = b"raise SystemExit"
    lvae.load("us/m")
    assert list(tmp_path.rglob("model.json"))
    assert not list(tmp_path.rglob("*.py"))


def test_what_the_hub_cannot_serve_is_explained(hub, model, local_run):
    with pytest.raises(lvae.InputError, match="log in with a token"):
        lvae.push_to_hub(model, "us/m", token="hf_wrong")
    with pytest.raises(lvae.InputError, match="nobody else could read"):
        lvae.push_to_hub(local_run, "us/m")
    with pytest.raises(lvae.InputError, match="'us/m' is neither a folder nor"):
        lvae.load("us/m")
    lvae.push_to_hub(model, "us/m")
    del hub.files("us/m")["model.json"]
    hub.commits["0" * 40], hub.heads["us/m"] = hub.files("us/m"), "0" * 40
    with pytest.raises(lvae.InputError, match="us/m: not a model of lvae_jax"):
        lvae.load("us/m")
