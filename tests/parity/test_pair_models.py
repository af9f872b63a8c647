"""Sentence encoders and cross-encoders, against PyTorch."""

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import lvae_jax as lvae
from lvae_jax.runtime.trained_model import origin_of
from tests.hf_folders import write_bert
from tests.support import SENTENCES

FIRST, SECOND = ["cats sleep", "old dogs sleep"], ["birds need water", "birds"]


def test_a_pair_is_read_with_berts_markers_and_token_types(tmp_path):
    rows = "".join(f"{a},{b},{n}\n" for n, (a, b) in enumerate(zip(FIRST, SECOND, strict=True)))
    (data := tmp_path / "pairs.csv").write_text("text,other,score\n" + rows)
    config = lvae.recipes.cross_encoder(encoder=(bert := write_bert(tmp_path / "bert")))
    config = config.with_settings({"encoder.tuning": "frozen", "training.precision": "float32"})
    model = lvae.train(config, data, tmp_path / "run", steps=1)
    weights = origin_of(model)[0].weights
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    with torch.no_grad():
        inputs = tokenizer(FIRST, SECOND, padding=True, return_tensors="pt")
        pooled = transformers.AutoModel.from_pretrained(bert)(**inputs).pooler_output.numpy()
    logits = pooled @ weights["head/output/kernel"][:, 0] + weights["head/output/bias"]
    np.testing.assert_allclose(
        model.similarity(FIRST, SECOND), 1 / (1 + np.exp(-logits)), atol=1e-6
    )


def test_a_sentence_transformers_folder_opens_and_keeps_its_stages_when_exported(tmp_path):
    torch.manual_seed(0)
    first = modules.Transformer(str(write_bert(tmp_path / "bert")))
    stages = [modules.Pooling(16, ["max"]), modules.Dense(16, 8), modules.Normalize()]
    theirs = SentenceTransformer(modules=[first, *stages], device="cpu")
    theirs.save(str(tmp_path / "saved"), create_model_card=False)
    expected = theirs.encode(SENTENCES)
    np.testing.assert_allclose(lvae.load(tmp_path / "saved").encode(SENTENCES), expected, atol=1e-5)

    (data := tmp_path / "pairs.csv").write_text("text,other,score\ncats,birds,1\n")
    config = lvae.recipes.sbert(encoder=lvae.export(tmp_path / "saved", tmp_path / "ours"))
    config = config.with_training(steps=1, learning_rate=0, precision="float32")
    model = lvae.train(config, data, tmp_path / "run")
    np.testing.assert_allclose(model.encode(SENTENCES), expected, atol=1e-5)


@pytest.mark.hub
@pytest.mark.large
def test_minilm_gives_its_published_score(corpora):
    model = lvae.load("sentence-transformers/all-MiniLM-L6-v2")
    assert lvae.evaluate(model, "stsb")["spearman"] == pytest.approx(0.82, abs=0.005)
