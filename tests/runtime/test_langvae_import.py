"""On folders laid out as LangVAE's are. `make parity-langvae` checks against the real package."""

import collections
import io
import json
import os
import pickle
import sys
import types
import zipfile
from unittest import mock

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.runtime.langvae_import import read_state_dict
from lvae_jax.runtime.trained_model import runner_of
from tests.hf_folders import LAYERS, WIDTH, write_bert, write_gpt2

LATENT, MAX_LEN = 3, 12


def save_state_dict(path, arrays, first=0):
    """As `torch.save` does, with each tensor a transposed view from `first` on in its storage."""
    torch, utilities = types.ModuleType("torch"), types.ModuleType("torch._utils")
    torch.FloatStorage = type("FloatStorage", (), {"__module__": "torch"})
    rebuild = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})
    utilities._rebuild_tensor_v2 = rebuild

    class Pickler(pickle.Pickler):
        def persistent_id(self, x):
            return ("storage", torch.FloatStorage, x[0], "cpu", 0) if type(x) is list else None

        def reducer_override(self, x):
            if not isinstance(x, np.ndarray):
                return NotImplemented
            key = next(name for name, array in arrays.items() if array is x)
            strides = tuple(stride // 4 for stride in np.asfortranarray(x).strides)
            return rebuild, ([key], first, x.shape, strides, False, collections.OrderedDict())

    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utilities}):
        Pickler(index := io.BytesIO(), 2).dump(collections.OrderedDict(arrays))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("saved/data.pkl", index.getvalue())
        for name, array in arrays.items():
            archive.writestr(f"saved/data/{name}", array.tobytes("F"))


def draw(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("f")


@pytest.fixture
def saved(tmp_path):
    folder, slots = tmp_path / "saved", 2 * WIDTH * (MAX_LEN + 1)
    folder.mkdir()
    backbones = {"encoder": write_bert(tmp_path / "bert"), "decoder": write_gpt2(tmp_path / "gpt2")}
    for side, path in backbones.items():
        settings = {"model_path": str(path), "latent_size": LATENT, "max_len": MAX_LEN}
        (folder / f"{side}_cfg.json").write_text(json.dumps(settings))
    save_state_dict(folder / "encoder.pt", {"linear.weight": draw(2 * LATENT, WIDTH)})
    layers = {f"context_hidden.{n}.weight": draw(slots, LATENT) for n in range(LAYERS)}
    layers |= {f"context_hidden.{n}.bias": draw(slots) for n in range(LAYERS)}
    save_state_dict(folder / "decoder.pt", layers)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_latent_is_the_first_half_of_the_saved_map(saved, cli, tmp_path):
    moved = (tmp_path / "bert").rename(tmp_path / "moved")
    status, _, err = cli("import-langvae", saved, "--out", tmp_path / "ours", "--encoder", moved)
    assert status == 0, err
    model = lvae.load(tmp_path / "ours")
    runner = runner_of(model)
    # The decoder's tokenizer keeps 12 bytes, the space in front among them.
    pooled = runner.pooled(runner.spec.tokenizers["encoder"].encode(["cats do not"], 8))
    with pytest.raises(lvae.InputError, match="28 tokens, but the limit is 12;"):
        model.encode("cats do not like loud music")
    z = model.encode("cats do not like loud music", truncate=True)
    np.testing.assert_allclose(z, pooled @ draw(2 * LATENT, WIDTH)[:LATENT].T, atol=1e-5)
    assert len(set(model.decode(10 * draw(8, LATENT)))) > 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "decoder.pt").unlink(), "not a LangVAE model; it has no decoder.pt"),
        (
            lambda f: (f / "decoder.pt").rename(f / "decoder.pkl"),
            "pickled modules, which are never",
        ),
        (lambda f: (f / "decoder.pt").write_bytes(b"PK"), "decoder.pt: not a readable state dict"),
        (lambda f: (f / "encoder_cfg.json").write_text("[]"), "expected a JSON object"),
        (lambda f: edit(f / "decoder_cfg.json", conditional=True), "conditional models"),
        (lambda f: edit(f / "decoder_cfg.json", max_len="32"), "max_len must be a whole number"),
        (lambda f: edit(f / "decoder_cfg.json", max_len=5), "'context_hidden.0.weight' has shape"),
        (lambda f: save_state_dict(f / "encoder.pt", {}), "'linear.weight' is missing"),
        (lambda f: save_state_dict(f / "encoder.pt", {"x": draw(2)}), "explains the tensor 'x'"),
        (lambda f: save_state_dict(f / "encoder.pt", {"x": draw(2)}, 1), "not a readable state"),
        (
            lambda f: save_state_dict(f / "encoder.pt", {"linear.weight": draw(6, 20)}),
            "annotations",
        ),
    ],
)
def test_a_folder_that_cannot_be_converted_is_named(saved, damage, message, cli, tmp_path):
    damage(saved)
    status, _, err = cli("import-langvae", saved, "--out", tmp_path / "ours")
    assert (status, err.count("\n")) == (2, 1), err
    assert message in err
    assert not (tmp_path / "ours").exists()


def test_pickled_code_is_never_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"linear.weight": MakesAFolder()}))
    with pytest.raises(lvae.InputError, match=r"it asks for \w+\.mkdir"):
        read_state_dict(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
