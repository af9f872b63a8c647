"""BERT and GPT-2 folders with random weights, which all sides can open without a network.

python -m benchmarks.random_backbones DATA FOLDER
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from lvae_jax.data.sources import read_texts

_END = "<|endoftext|>"


def write(
    texts: Sequence[str], folder: Path, encoder: dict[str, Any], decoder: dict[str, Any]
) -> None:
    """Into `folder`/encoder and /decoder. Sizes that are not given are the real ones."""
    torch.manual_seed(0)
    bert = transformers.BertConfig(**{"vocab_size": 28996} | encoder)
    gpt2 = transformers.GPT2Config(**decoder, bos_token_id=0, eos_token_id=0)
    transformers.BertModel(bert).save_pretrained(folder / "encoder")
    transformers.GPT2LMHeadModel(gpt2).save_pretrained(folder / "decoder")

    words = tokenizers.BertWordPieceTokenizer(lowercase=False)
    words.train_from_iterator(texts, bert.vocab_size, show_progress=False)
    listed = "\n".join(_filled(words.get_vocab(), bert.vocab_size))
    (folder / "encoder/vocab.txt").write_text(listed + "\n", encoding="utf-8")
    (folder / "encoder/tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))

    pieces = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
    pieces.train_from_iterator(texts, gpt2.vocab_size, show_progress=False, special_tokens=[_END])
    pieces.save_model(str(folder / "decoder"))
    numbered = {x: n for n, x in enumerate(_filled(pieces.get_vocab(), gpt2.vocab_size))}
    (folder / "decoder/vocab.json").write_text(json.dumps(numbered))


def _filled(ids: dict[str, int], size: int) -> list[str]:
    """LangVAE takes the size of the vocabulary from the tokenizer."""
    return [*sorted(ids, key=ids.get), *(f"[unused{n}]" for n in range(len(ids), size))]


if __name__ == "__main__":
    write(read_texts(sys.argv[1]), Path(sys.argv[2]), {}, {})
