"""A backbone's architecture from its config alone, without its weights or a network."""

from pathlib import Path
from typing import Any

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import read_json
from lvae_jax.nn.backbones.architecture import Architecture, Side
from lvae_jax.nn.backbones.families.catalog import architecture_of
from lvae_jax.nn.backbones.locations import TINY
from lvae_jax.nn.backbones.sources import Tiny

KNOWN: dict[str, dict[str, Any]] = {
    "google-bert/bert-base-cased": {"model_type": "bert", "vocab_size": 28996},
    "openai-community/gpt2": {"model_type": "gpt2"},
    "distilbert/distilgpt2": {"model_type": "gpt2", "n_layer": 6},
    "sentence-transformers/all-MiniLM-L6-v2": {
        "model_type": "bert", "hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6,
    },
    "google-t5/t5-small": {"model_type": "t5"},
    "google-t5/t5-base": {
        "model_type": "t5", "d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12,
    },
    "google/flan-t5-base": {
        "model_type": "t5", "d_model": 768, "d_ff": 2048, "num_layers": 12, "num_heads": 12,
        "feed_forward_proj": "gated-gelu", "tie_word_embeddings": False,
    },
    "HuggingFaceTB/SmolLM2-135M-Instruct": {
        "model_type": "llama", "vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536,
        "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3,
        "max_position_embeddings": 8192, "rope_theta": 100000, "rms_norm_eps": 1e-5,
        "tie_word_embeddings": True, "torch_dtype": "bfloat16",
    },
    "huggyllama/llama-7b": {"model_type": "llama"},
}  # fmt: skip
"""The recipes' own backbones and two larger ones, where they differ from transformers' defaults."""

_USUAL_TENSORS = frozenset({"pooler.dense.weight"})


def described(name: str, side: Side) -> Architecture:
    """`name` is a folder, a config file, one of `KNOWN` or a Hub id whose config is cached."""
    if name == TINY:
        return Tiny(side).architecture()
    path = Path(name).expanduser()
    if name in KNOWN and not path.exists():
        entries = dict(KNOWN[name])
    else:
        if not (found := path if name and path.exists() else hub.cached_file(name, "config.json")):
            raise InputError(
                f"backbone {name!r}: no config here; give its config.json or a folder that has "
                f"it, or one of {', '.join(KNOWN)}"
            )
        entries = read_json(path := found / "config.json" if found.is_dir() else found, dict)
    rounded = entries.get("dtype", entries.get("torch_dtype")) == "bfloat16"
    return architecture_of(entries, side, path, lambda: (_USUAL_TENSORS, rounded))
