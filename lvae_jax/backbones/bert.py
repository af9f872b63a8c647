"""BERT (Devlin et al. 2019), and the models that share its files, such as MiniLM."""

import re
from typing import Any

import numpy as np

from lvae_jax.backbones.architecture import Architecture, Family, Stored

_PROJECTIONS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "output": "attention.output.dense",
    "up": "intermediate.dense",
    "down": "output.dense",
}
_NORMS = {"attention_norm": "attention.output.LayerNorm", "mlp_norm": "output.LayerNorm"}


def _architecture(config: Any) -> Architecture:
    return Architecture(
        family="bert",
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        width=config.hidden_size,
        mlp_width=config.intermediate_size,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        activation=config.hidden_act,
        norm_epsilon=config.layer_norm_eps,
        causal=False,
        norm_first=False,
        token_types=config.type_vocab_size,
    )


def _weights(architecture: Architecture) -> dict[str, Stored]:
    table = {
        "tokens/table": Stored("embeddings.word_embeddings.weight"),
        "positions/table": Stored("embeddings.position_embeddings.weight"),
        "token_types/table": Stored("embeddings.token_type_embeddings.weight"),
    }
    projections, norms = {"pooler": "pooler.dense"}, {"norm": "embeddings.LayerNorm"}
    for layer in range(architecture.layers):
        ours, theirs = f"blocks/{layer}/", f"encoder.layer.{layer}."
        projections |= {ours + name: theirs + stored for name, stored in _PROJECTIONS.items()}
        norms |= {ours + name: theirs + stored for name, stored in _NORMS.items()}
    for ours, theirs in projections.items():
        table[f"{ours}/kernel"] = Stored(f"{theirs}.weight", np.transpose)
    for ours, theirs in norms.items():
        table[f"{ours}/scale"] = Stored(f"{theirs}.weight")
    for ours, theirs in (projections | norms).items():
        table[f"{ours}/bias"] = Stored(f"{theirs}.bias")
    return table


def _plain_name(name: str) -> str:
    name = re.sub(r"\.gamma$", ".weight", name.removeprefix("bert."))
    return re.sub(r"\.beta$", ".bias", name)


BERT = Family(
    architecture=_architecture,
    required={"position_embedding_type": "absolute", "is_decoder": False},
    weights=_weights,
    plain_name=_plain_name,
    unused=r"(cls|classifier|qa_outputs)\..*|embeddings\.(position|token_type)_ids",
)
