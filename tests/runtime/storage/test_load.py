import hashlib
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import orbax.checkpoint as ocp
import pytest

import lvae_jax as lvae
from lvae_jax.runtime.codec import read_latents
from tests.hf_folders import gpt2_tensors, write_bert, write_gpt2
from tests.support import ROOT, SENTENCES, python, records, small_config, weights_of


def test_a_moved_folder_opens_by_a_relative_path_in_a_new_process(run, model, tmp_path):
    shutil.copytree(run, tmp_path / "moved")
    script = f"""
import json, sys
sys.modules["torch"] = sys.modules["tensorflow"] = None
import lvae_jax as lvae
sys.addaudithook(lambda event, args: event == "pickle.find_class" and sys.exit("unpickled"))
model = lvae.load("moved")
z = model.encode({SENTENCES})
print(json.dumps([z.tolist(), model.decode(z), list(sys.modules)]))
"""
    z, decoded, modules = json.loads(python("-c", script, cwd=tmp_path))
    np.testing.assert_array_equal(np.float32(z), model.encode(SENTENCES))
    assert decoded == SENTENCES
    assert not {"transformers", "distrax", "tensorflow_datasets"} & set(modules)
    assert {p.suffix for p in run.rglob("*")}.isdisjoint({".pkl", ".pickle", ".pt", ".bin"})


def test_an_accelerators_checkpoint_opens_on_a_cpu(run, model, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    file = folder / "checkpoints" / "150" / "weights" / "_sharding"
    tpu = {"sharding_type": "SingleDeviceSharding", "device_str": "TPU_3(process=0,(1,1,0,0))"}
    file.write_text(json.dumps(dict.fromkeys(json.loads(file.read_text()), json.dumps(tpu))))
    np.testing.assert_equal(weights_of(lvae.load(folder)), weights_of(model))


def test_a_reloaded_model_scores_as_it_did_in_training(run, model):
    scores, logged = lvae.evaluate(model, SENTENCES), records(run, "seen")[-1]
    for name in ("nll", "kl", "bleu1"):
        assert scores[name] == pytest.approx(logged[name], rel=1e-4, abs=1e-5)


def test_checkpoints_hold_only_what_was_trained_or_fitted(run):
    with ocp.StandardCheckpointer() as reader:
        for item in ("weights", "optimizer"):
            names = reader.metadata(run / "checkpoints" / "150" / item).item_metadata.tree
            of_backbones = [name for name in names if "backbone" in name]
            assert of_backbones
            assert all("lora_" in name for name in of_backbones)


@pytest.mark.large
def test_frozen_backbones_are_named_by_path_and_hash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_bert(tmp_path / "bert"), write_gpt2(tmp_path / "gpt2")
    config = small_config(
        encoder__backbone="bert", decoder__backbone="gpt2", encoder__tuning="full"
    )
    z = lvae.train(config, SENTENCES, "run", steps=1).encode(SENTENCES)
    saved = json.loads((tmp_path / "run" / "model.json").read_text())["backbones"]["decoder"]
    digest = hashlib.sha256((tmp_path / "gpt2" / "model.safetensors").read_bytes()).hexdigest()
    assert (saved["name"], saved["sha256"]) == (str(tmp_path / "gpt2"), digest)

    monkeypatch.chdir(tmp_path / "run")
    shutil.rmtree(tmp_path / "bert")  # trained in full, so no longer needed
    (tmp_path / "gpt2" / "vocab.json").unlink()  # the run has its own tokenizers
    np.testing.assert_array_equal(lvae.load(".").encode(SENTENCES), z)
    write_gpt2(tmp_path / "gpt2", gpt2_tensors() | {"ln_f.bias": np.ones(16, "f")})
    with pytest.raises(lvae.InputError, match="not the decoder weights that the model was trained"):
        lvae.load(".")


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def truncate_arrays(folder):
    for path in (folder / "checkpoints" / "150" / "weights").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda f: (f / "model.json").unlink(), "it has no model.json"),
        (lambda f: (f / "model.json").write_text("{"), "model.json: Expecting"),
        (lambda f: (f / "model.json").write_text("[" * 10**5), "model.json: maximum recursion"),
        (lambda f: rewrite(f / "model.json", '"backbones"', '"b"'), "'backbones' is missing"),
        (lambda f: rewrite(f / "model.json", '_version": ', '_version": 9'), "version 9.*upgrade"),
        (lambda f: rewrite(f / "model.json", '"remainder"', '"mine"'), "kind of injection 'mine'"),
        (lambda f: rewrite(f / "model.json", '"size": 16', '"size": 8'), "has no .* of shape"),
        (lambda f: (f / "tokenizers" / "decoder.json").unlink(), "decoder.json: no such file"),
        (truncate_arrays, "150: the checkpoint is damaged"),
    ],
)
def test_a_damaged_folder_is_named(run, damage, message, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    damage(folder)
    with pytest.raises(lvae.InputError, match=message):
        lvae.load(folder)


@pytest.mark.large
def test_a_damaged_checkpoint_prints_one_line_and_nothing_after_it(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    truncate_arrays(folder)
    command = [sys.executable, "-m", "lvae_jax", "sample", folder]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    shutil.rmtree(folder / "checkpoints" / "150")
    assert lvae.load(folder).reconstruct(SENTENCES) == SENTENCES


def test_latent_files_are_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(np.zeros(3)))
    (tmp_path / "empty.npy").touch()
    for name in ("objects.npy", "pickle.npy", "empty.npy"):
        with pytest.raises(lvae.InputError, match=f"{name}: not a .npy file of numbers"):
            read_latents(tmp_path / name)
