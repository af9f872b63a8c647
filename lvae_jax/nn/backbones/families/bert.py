"""BERT (Devlin et al. 2019) and its descendants: RoBERTa and XLM-R, DistilBERT, and MPNet."""

import dataclasses
import functools
import re
from typing import Any

from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families.family import (
    Family,
    Found,
    Stored,
    Table,
    torch_blocks,
    torch_layers,
)

_MLP = {"up": "intermediate.dense", "down": "output.dense"}
_BERT_LAYOUT = (
    "encoder.layer",
    {name: f"attention.self.{name}" for name in ("query", "key", "value")}
    | {"output": "attention.output.dense", **_MLP},
    {"attention_norm": "attention.output.LayerNorm", "mlp_norm": "output.LayerNorm"},
)
_DISTILBERT_LAYOUT = (
    "transformer.layer",
    {name: f"attention.{name[0]}_lin" for name in ("query", "key", "value")}
    | {"output": "attention.out_lin", "up": "ffn.lin1", "down": "ffn.lin2"},
    {"attention_norm": "sa_layer_norm", "mlp_norm": "output_layer_norm"},
)
_MPNET_LAYOUT = (
    "encoder.layer",
    {name: f"attention.attn.{name[0]}" for name in ("query", "key", "value", "output")} | _MLP,
    {"attention_norm": "attention.LayerNorm", "mlp_norm": "output.LayerNorm"},
)


def _architecture(found: Found, skipped: int = 0, **particular: Any) -> Architecture:
    config = found.config
    return Architecture(
        family=config.model_type,
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings - skipped,
        skipped_positions=skipped,
        width=config.hidden_size,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        causal=False,
        norm_first=False,
        has_pooler="pooler.dense.weight" in found.tensors,
        **particular,
    )


def _bert(found: Found, skipped: int = 0) -> Architecture:
    config = found.config
    return _architecture(
        found,
        skipped,
        mlp_width=config.intermediate_size,
        activation=config.hidden_act,
        norm_epsilon=config.layer_norm_eps,
        token_types=getattr(config, "type_vocab_size", 0),
    )


def _roberta(found: Found) -> Architecture:
    return _bert(found, skipped=found.config.pad_token_id + 1)


def _distilbert(found: Found) -> Architecture:
    config = found.config
    return _architecture(
        found, mlp_width=config.hidden_dim, activation=config.activation, norm_epsilon=1e-12
    )


def _mpnet(found: Found) -> Architecture:
    return dataclasses.replace(_bert(found, skipped=2), token_types=0, relative_buckets=32)


def _weights(layout: Any, architecture: Architecture) -> Table:
    skipped = architecture.skipped_positions
    return {
        "tokens/table": Stored("embeddings.word_embeddings.weight"),
        "positions/table": Stored("embeddings.position_embeddings.weight", skipped_rows=skipped),
        "token_types/table": Stored("embeddings.token_type_embeddings.weight"),
        "relative_bias/table": Stored("encoder.relative_attention_bias.weight"),
        **torch_layers({"pooler": "pooler.dense"}, {"norm": "embeddings.LayerNorm"}),
        **torch_blocks(architecture.layers, *layout),
    }


def _plain_name(name: str) -> str:
    name = re.sub(r"^(bert|roberta|distilbert|mpnet)\.", "", name)
    return re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))


BERT = Family(
    architecture=_bert,
    required={"position_embedding_type": "absolute", "is_decoder": False},
    weights=functools.partial(_weights, _BERT_LAYOUT),
    plain_name=_plain_name,
    unused=r"(cls|lm_head|vocab_\w+|(pre_)?classifier|qa_outputs)\..*"
    r"|embeddings\.(position|token_type)_ids",
    decodes=False,
)
ROBERTA = dataclasses.replace(BERT, architecture=_roberta)
DISTILBERT = dataclasses.replace(
    BERT, architecture=_distilbert, weights=functools.partial(_weights, _DISTILBERT_LAYOUT)
)
MPNET = dataclasses.replace(
    BERT,
    architecture=_mpnet,
    required={"relative_attention_num_buckets": 32},  # its code uses 32 whatever the config says
    weights=functools.partial(_weights, _MPNET_LAYOUT),
)
