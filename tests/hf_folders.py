"""Small random BERT and GPT-2 folders, written from the published layouts without PyTorch."""

import json

import numpy as np
import tokenizers
from safetensors.numpy import save_file

from tests.support import SENTENCES

WIDTH, LAYERS = 16, 2
WORDS = sorted({word for sentence in SENTENCES for word in sentence.split()})
BERT_VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
GPT2_VOCABULARY = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]


def _draw(shapes):
    random = np.random.default_rng(0)
    return {name: random.normal(0, 0.3, shape).astype("f") for name, shape in shapes.items()}


def bert_tensors():
    w = WIDTH
    layers = {"embeddings.LayerNorm": (w,), "pooler.dense": (w, w)}
    for n in range(LAYERS):
        block = {f"attention.self.{name}": (w, w) for name in ("query", "key", "value")} | {
            "attention.output.dense": (w, w),
            "attention.output.LayerNorm": (w,),
            "intermediate.dense": (2 * w, w),
            "output.dense": (w, 2 * w),
            "output.LayerNorm": (w,),
        }
        layers |= {f"encoder.layer.{n}.{name}": shape for name, shape in block.items()}
    return _draw(
        {f"{name}.weight": shape for name, shape in layers.items()}
        | {f"{name}.bias": shape[:1] for name, shape in layers.items()}
        | {
            "embeddings.word_embeddings.weight": (len(BERT_VOCABULARY), w),
            "embeddings.position_embeddings.weight": (10, w),
            "embeddings.token_type_embeddings.weight": (2, w),
        }
    )


def gpt2_tensors():
    w = WIDTH
    layers = {"ln_f": (w,)}
    for n in range(LAYERS):
        block = {"ln_1": (w,), "ln_2": (w,), "attn.c_attn": (w, 3 * w), "attn.c_proj": (w, w)}
        block |= {"mlp.c_fc": (w, 4 * w), "mlp.c_proj": (4 * w, w)}
        layers |= {f"h.{n}.{name}": shape for name, shape in block.items()}
    return _draw(
        {f"{name}.weight": shape for name, shape in layers.items()}
        | {f"{name}.bias": shape[-1:] for name, shape in layers.items()}
        | {"wte.weight": (len(GPT2_VOCABULARY), w), "wpe.weight": (64, w)}
    )


def _write(folder, tensors, config):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))


def write_bert(folder, tensors=None, **changes):
    config = {
        "model_type": "bert",
        "vocab_size": len(BERT_VOCABULARY),
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "max_position_embeddings": 10,
    }
    _write(folder, tensors or bert_tensors(), config | changes)
    (folder / "vocab.txt").write_text("\n".join(BERT_VOCABULARY))
    return folder


def write_sentence_model(folder, **files):
    """A BERT with first-token pooling and a norm. `files` are further JSON files, by stem."""
    parts = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    modules = [{"type": f"sentence_transformers.models.{x}", "path": y} for x, y in parts.items()]
    (write_bert(folder) / "1_Pooling").mkdir()
    pooling = {"pooling_mode_cls_token": True} | files.pop("pooling", {})
    for stem, content in {"modules": modules, "1_Pooling/config": pooling, **files}.items():
        (folder / f"{stem}.json").write_text(json.dumps(content))
    return folder


def write_gpt2(folder, tensors=None, **changes):
    config = {
        "model_type": "gpt2",
        "vocab_size": len(GPT2_VOCABULARY),
        "n_embd": WIDTH,
        "n_layer": LAYERS,
        "n_head": 2,
        "n_positions": 64,
    }
    _write(folder, tensors or gpt2_tensors(), config | changes)
    ids = {token: index for index, token in enumerate(GPT2_VOCABULARY)}
    (folder / "vocab.json").write_text(json.dumps(ids))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    return folder
