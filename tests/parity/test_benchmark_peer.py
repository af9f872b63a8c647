"""The benchmark's PyTorch peer is the same model as ours."""

import argparse

import numpy as np
import pytest
import torch

from benchmarks import charts, compare, random_backbones
from benchmarks.ours import Ours
from benchmarks.peers.pytorch_side import PyTorchSide
from lvae_jax.nn.sharding import partition_spec
from lvae_jax.training.timing import TASKS
from tests.support import SENTENCES


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbones")
    shared = {"vocab_size": 400, "num_hidden_layers": 1, "num_attention_heads": 2}
    bert = shared | {"hidden_size": 16, "intermediate_size": 32, "initializer_range": 0.3}
    gpt2 = shared | {"hidden_size": 16, "initializer_range": 0.3}
    random_backbones.write(SENTENCES, folder, bert, gpt2)
    (folder / "text.txt").write_text("\n".join(SENTENCES))
    backbones = {side: str(folder / side) for side in partition_spec.SIDES}
    return {**backbones, "data": str(folder / "text.txt"), "precision": "float32"}


@pytest.mark.parametrize("recipe", ["langvae", pytest.param("optimus", marks=pytest.mark.large)])
def test_loss_vectors_and_tokens_are_equal(recipe, job, tmp_path, monkeypatch):
    monkeypatch.setattr(partition_spec, "_WIDE", 1)
    monkeypatch.setattr("benchmarks.peers.pytorch_side._product_seconds", lambda dtype: 1)
    ours = Ours(job | {"recipe": recipe})
    theirs, [lot] = PyTorchSide(ours.job_for_peers(str(tmp_path / "new.safetensors"))), ours.batches
    assert lot.batch.target.packed_length
    assert theirs.loss(0) == pytest.approx(ours.loss(0), rel=1e-5)
    np.testing.assert_allclose(theirs.encode(0), z := ours.subject.encode(lot), atol=1e-5)
    with torch.no_grad():
        said = theirs.model.generate(torch.tensor(z), theirs.batches[0].lengths)
    ids = ours.subject.runner.ids_of_length(z, lot.lengths["decoder"])
    np.testing.assert_array_equal(ids[:, : said.shape[1]], said)


@pytest.mark.large
def test_a_race_runs_in_processes_and_is_written(job, tmp_path):
    options = argparse.Namespace(out=tmp_path, compile=False, quick=True, rounds=2)
    found = compare.race(job | {"recipe": "langvae"}, ["pytorch"], TASKS, options)
    assert list(found["speedup"]["pytorch"]) == list(TASKS)
    assert f"{found['speedup']['pytorch']['decode']:.2f}x" in charts.save_comparison(
        found, tmp_path
    )
