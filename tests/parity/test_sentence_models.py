"""Against sentence-transformers, on folders that it saved."""

import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import lvae_jax as lvae
from tests.hf_folders import write_bert, write_gpt2
from tests.support import SENTENCES, untrained

TEXTS = SENTENCES[:4]


def pooled(backbone):
    config = lvae.recipes.langvae(encoder=backbone, decoder="tiny", latent_size=2)
    runner = untrained(config.with_training(precision="float32"))
    return runner.pooled(runner.spec.tokenize(TEXTS, "encoder"))


@pytest.mark.parametrize(
    "modes", [["cls"], ["lasttoken", "max"], ["mean", "weightedmean", "mean_sqrt_len_tokens"]]
)
def test_pooling_dense_layers_and_norm(modes, tmp_path):
    torch.manual_seed(0)
    stages = [
        modules.Dense(16 * len(modes), 8),
        modules.Dense(8, 8, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
    ]
    first = [modules.Transformer(str(write_bert(tmp_path / "bert"))), modules.Pooling(16, modes)]
    theirs = SentenceTransformer(modules=first + stages[: 3 * (len(modes) == 2)], device="cpu")
    theirs.save(str(tmp_path / "saved"), create_model_card=False)
    np.testing.assert_allclose(pooled(tmp_path / "saved"), theirs.encode(TEXTS), atol=1e-5)


def test_a_default_prompt_and_the_folders_own_length(tmp_path):
    first = modules.Transformer(str(write_bert(tmp_path / "bert")), max_seq_length=7)
    prompts = {"prompts": {"query": "old dogs "}, "default_prompt_name": "query"}
    theirs = SentenceTransformer(modules=[first, modules.Pooling(16)], device="cpu", **prompts)
    theirs.save(str(tmp_path / "saved"), create_model_card=False)
    ours = lvae.load(tmp_path / "saved")
    assert (ours.count_tokens(TEXTS).tolist(), ours.max_tokens) == ([4, 5, 7, 8], 5)
    np.testing.assert_allclose(ours.encode(TEXTS, truncate=True), theirs.encode(TEXTS), atol=1e-5)


def test_a_left_to_right_network_that_is_marked_as_not_causal(tmp_path):
    folder = write_gpt2(tmp_path, is_causal=False)
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<|endoftext|>"}))
    first = modules.Transformer(str(folder))
    theirs = SentenceTransformer(modules=[first, modules.Pooling(16)], device="cpu")
    np.testing.assert_allclose(pooled(folder), theirs.encode(TEXTS), atol=1e-5)


@pytest.mark.hub
def test_a_published_model():
    from lvae_jax.nn.backbones.sources import open_source

    name = "sentence-transformers/all-MiniLM-L6-v2"
    theirs = SentenceTransformer(str(open_source(name, "encoder").folder), device="cpu")
    np.testing.assert_allclose(pooled(name), theirs.encode(TEXTS), atol=1e-5)
