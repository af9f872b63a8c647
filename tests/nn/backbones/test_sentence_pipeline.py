"""The settings of a sentence-transformers folder are followed or refused."""

import huggingface_hub
import pytest

from lvae_jax import InputError
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.encoders import Encoder
from lvae_jax.models.heads import SiameseHead
from lvae_jax.nn.backbones.sources import open_source
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.runtime.initialization import resolve_published
from tests.hf_folders import BERT_VOCABULARY, write_gpt2, write_sentence_model

PROMPTED = {"prompts": {"query": "old dogs "}, "default_prompt_name": "query"}


def published(backbone, pooling="own"):
    encoder = Encoder(backbone=str(backbone), pooling=pooling)
    return resolve_published(TaskConfig(encoder=encoder, head=SiameseHead(objective="regression")))


def tokens(spec, text):
    tokenizer = Tokenizer.from_json(spec.tokenizers["encoder"].to_json())
    ids = tokenizer.encode([text], spec.max_length("encoder")).ids
    return " ".join(BERT_VOCABULARY[x] for x in ids)


@pytest.mark.parametrize(
    "length",
    [
        {"sentence_bert_config": {"max_seq_length": 6}},
        {"tokenizer_config": {"model_max_length": 6}},
    ],
)
def test_the_prompt_and_the_markers_count_towards_the_folders_length(length, tmp_path):
    folder = write_sentence_model(tmp_path, config_sentence_transformers=PROMPTED, **length)
    spec = published(folder)
    assert tokens(spec, "cats need water") == "[CLS] old dogs cats need [SEP]"
    assert list(spec.unreadable(["cats sleep", "cats need water"])) == [1]
    assert tokens(published(folder, "mean"), "cats need water") == "[CLS] cats need water [SEP]"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config_sentence_transformers": {"truncate_dim": 8}}, "truncate_dim=8"),
        ({"config_sentence_transformers": {"default_prompt_name": "x"}}, "default prompt 'x'"),
        (
            {"config_sentence_transformers": PROMPTED, "pooling": {"include_prompt": False}},
            "leaves the prompt out",
        ),
        ({"sentence_bert_config": {"config_args": {"is_causal": True}}}, "config_args="),
        ({"sentence_bert_config": {"modality_config": {"message": {}}}}, "modality_config="),
        ({"sentence_bert_config": {"max_seq_length": "long"}}, "must be a number"),
        ({"modules": [{"type": "own.Transformer"}, {"type": "own.Pooling"}]}, "own.Transformer"),
    ],
)
def test_a_setting_that_is_not_followed_is_refused(files, message, tmp_path):
    with pytest.raises(InputError, match=message):
        published(write_sentence_model(tmp_path, **files))


def test_a_network_that_is_not_causal_reads_both_ways_and_cannot_decode(tmp_path):
    folder = str(write_gpt2(tmp_path, is_causal=False))
    assert not open_source(folder, "encoder").architecture().causal
    with pytest.raises(InputError, match="is_causal=False is not supported in the decoder"):
        open_source(folder, "decoder").architecture()


def test_a_cache_that_transformers_filled_is_completed_or_refused(hub, tmp_path, monkeypatch):
    folder = write_sentence_model(tmp_path / "model", config_sentence_transformers=PROMPTED)
    files = {str(x.relative_to(folder)): x.read_bytes() for x in folder.rglob("*.*")}
    hub.heads["some/encoder"], hub.commits["a" * 40] = "a" * 40, files
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        huggingface_hub.hf_hub_download("some/encoder", name)

    def check():
        spec = published("some/encoder")
        assert str(spec.backbones["encoder"].architecture.sentence_pipeline) == "cls, normalise"
        assert tokens(spec, "cats") == "[CLS] old dogs cats [SEP]"

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="the cache may lack the files"):
        published("some/encoder")
    assert tokens(published("some/encoder", "mean"), "cats") == "[CLS] cats [SEP]"
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    check()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    check()
