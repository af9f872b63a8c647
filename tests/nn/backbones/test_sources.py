import socket

import numpy as np
import pytest

from lvae_jax import InputError
from lvae_jax.nn.backbones.sources import open_source
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.runtime.initialization import resolve
from tests.hf_folders import BERT_VOCABULARY, write_bert, write_gpt2
from tests.support import SENTENCES, small_config


def test_a_hub_that_cannot_be_reached(hub_at):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        hub_at(f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match=r"'some/bert' .* cannot be downloaded"):
            open_source("some/bert", "encoder")


def test_a_model_that_the_hub_does_not_have(hub):
    with pytest.raises(InputError, match="'some/bert' is neither a folder nor"):
        open_source("some/bert", "encoder")


def test_a_missing_folder_is_not_looked_for_on_the_hub(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        open_source(str(tmp_path / "gone"), "encoder")


def test_a_backbone_on_the_wrong_side_is_refused(tmp_path):
    with pytest.raises(InputError, match="'bert' is not supported as the decoder; supported: bart"):
        open_source(str(write_bert(tmp_path)), "decoder").architecture()


def test_code_in_a_backbone_folder_is_never_run(tmp_path):
    folder = write_bert(tmp_path / "bert", auto_map={"AutoConfig": "custom.Config"})
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "tokenizer_config.json").write_text(
        '{"auto_map": {"AutoTokenizer": ["custom.T", null]}}'
    )
    spec = resolve(small_config(encoder__backbone=folder), SENTENCES)
    assert spec.backbones["encoder"].architecture.width == 16
    assert not (tmp_path / "ran").exists()


def test_a_tokenizer_larger_than_its_table_is_refused(tmp_path):
    folder = write_bert(tmp_path, vocab_size=7)
    with pytest.raises(InputError, match=f"has {len(BERT_VOCABULARY)} ids, but the model only 7"):
        resolve(small_config(encoder__backbone=folder), SENTENCES)


def test_long_text_is_cut_to_the_position_table_and_keeps_its_markers(tmp_path):
    spec = resolve(small_config(encoder__backbone=write_bert(tmp_path)), SENTENCES)
    rows = spec.tokenize(["cats " * 8, "cats " * 9], "encoder")
    assert rows.cut.tolist() == [False, True]
    wanted = [BERT_VOCABULARY.index(token) for token in ("[CLS]", *["cats"] * 8, "[SEP]")]
    assert rows.ids.tolist() == wanted * 2


@pytest.mark.parametrize("pretrained", [False, True])
def test_any_text_survives_a_decoders_tokenizer_and_ends_once(pretrained, tmp_path):
    source = open_source(str(write_gpt2(tmp_path)) if pretrained else "tiny", "decoder")
    tokenizer = Tokenizer.from_json(source.tokenizer(SENTENCES).to_json())
    texts = ["cats sleep", "Zoë 's 猫 <|endoftext|> naps , twice ."]
    rows = tokenizer.encode(texts, 100)
    ids, mask, *_ = rows.padded(np.arange(2), 60)
    assert ((ids == tokenizer.end) & mask).sum(axis=1).tolist() == [1, 1]
    assert ids[[0, 1], mask.sum(axis=1) - 1].tolist() == [tokenizer.end] * 2
    assert tokenizer.decode(ids) == texts
