"""Against the real LangVAE package. Run by `make parity-langvae`, which installs it apart."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.runtime.text_rows import tokenized_rows
from lvae_jax.runtime.trained_model import runner_of

MINILM, DISTILGPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"
MODELS = {
    "published": ("google-bert/bert-base-cased", "openai-community/gpt2", 8),
    "t5": ("google/flan-t5-small", DISTILGPT2, 2),
    "roberta": ("FacebookAI/roberta-base", DISTILGPT2, 1, "cls"),
    "last": (MINILM, DISTILGPT2, 1, "last"),
    "llama": (MINILM, "HuggingFaceTB/SmolLM2-135M-Instruct", 2),
}


@pytest.mark.hub
@pytest.mark.parametrize("name", MODELS)
def test_the_same_latents_and_the_same_greedy_text(name, cli, tmp_path):
    script = Path(__file__).with_name("reference.py")
    command = [os.environ["LANGVAE_PYTHON"], script, tmp_path, *map(str, MODELS[name])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    wanted = json.loads((tmp_path / "reference.json").read_text())

    status, _, err = cli("import-langvae", tmp_path / "saved", "--out", tmp_path / "ours")
    assert status == 0, err
    model = lvae.load(tmp_path / "ours").with_truncation()
    runner = runner_of(model)
    log_variance = runner.evidence(tokenized_rows(runner.spec, wanted["texts"]))[1]
    gap = np.abs(model.encode(wanted["texts"]) - wanted["mean"]).max()
    print(f"{name}: latents differ by {gap:.1e}")
    assert gap < 1e-3
    np.testing.assert_allclose(log_variance, wanted["log_variance"], atol=1e-3)
    assert len(set(wanted["decoded"])) > 3
    assert model.decode(wanted["z"]) == [text.strip() for text in wanted["decoded"]]
