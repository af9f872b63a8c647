"""The benchmark's PyTorch peer is the same model as ours."""

import argparse

import numpy as np
import pytest
import torch

from benchmarks import charts, compare, random_backbones
from benchmarks.ours import Ours
from benchmarks.peers.pytorch_side import PyTorchSide
from lvae_jax.models import spec
from lvae_jax.models.functional import NO_TOKEN
from lvae_jax.models.generation import Decoding
from lvae_jax.nn.backbones.architecture import SIDES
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
    backbones = {side: str(folder / side) for side in SIDES}
    return {**backbones, "data": str(folder / "text.txt"), "precision": "float32"}


@pytest.mark.parametrize("recipe", ["langvae", pytest.param("optimus", marks=pytest.mark.large)])
def test_loss_vectors_and_tokens_are_equal(recipe, job, tmp_path, monkeypatch):
    monkeypatch.setattr(spec, "_WIDE", 1)
    monkeypatch.setattr("benchmarks.peers.pytorch_side._product_seconds", lambda dtype: 1)
    ours = Ours(job | {"recipe": recipe})
    theirs, [timed] = (
        PyTorchSide(ours.job_for_peers(str(tmp_path / "new.safetensors"))),
        ours.batches,
    )
    assert timed.batch.target.packed_length
    assert theirs.loss(0) == pytest.approx(ours.loss(0), rel=1e-5)
    np.testing.assert_allclose(theirs.encode(0), z := ours.workload.encode(timed), atol=1e-5)
    with torch.no_grad():
        generated = theirs.model.generate(torch.tensor(z), theirs.batches[0].lengths)
    options = {"limits": timed.lengths["decoder"], "end": NO_TOKEN}
    ids = ours.workload.runner.generate_from(z, Decoding(), **options)
    np.testing.assert_array_equal(ids[:, : generated.shape[1]], generated)


@pytest.mark.large
def test_a_race_runs_in_processes_and_is_written(job, tmp_path):
    options = argparse.Namespace(out=tmp_path, compile=False, quick=True, rounds=2)
    found = compare.race(job | {"recipe": "langvae"}, ["pytorch"], TASKS, options)
    assert list(found["speedup"]["pytorch"]) == list(TASKS)
    assert f"{found['speedup']['pytorch']['decode']:.2f}x" in charts.save_comparison(
        found, tmp_path
    )
