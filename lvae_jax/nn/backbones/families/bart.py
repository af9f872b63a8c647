"""Either half of BART (Lewis et al. 2020)."""

import re

from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families.family import (
    Family,
    Found,
    Stored,
    Table,
    stack_of,
    torch_blocks,
    torch_layers,
)

_ATTENTION = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
_PROJECTIONS = (
    {ours: f"self_attn.{theirs}" for ours, theirs in _ATTENTION.items()}
    | {f"cross/{ours}": f"encoder_attn.{theirs}" for ours, theirs in _ATTENTION.items()}
    | {"up": "fc1", "down": "fc2"}
)
_NORMS = {
    "attention_norm": "self_attn_layer_norm",
    "cross_norm": "encoder_attn_layer_norm",
    "mlp_norm": "final_layer_norm",
}


def _architecture(found: Found) -> Architecture:
    config, side = found.config, found.side
    return Architecture(
        family="bart",
        vocabulary=config.vocab_size,
        positions=config.max_position_embeddings,
        skipped_positions=2,
        width=config.d_model,
        mlp_width=getattr(config, f"{side}_ffn_dim"),
        layers=getattr(config, f"{side}_layers"),
        heads=getattr(config, f"{side}_attention_heads"),
        activation=config.activation_function,
        norm_epsilon=1e-5,
        causal=side == "decoder",
        cross_attention=side == "decoder",
        norm_first=False,
        embedding_gain=config.d_model**0.5 if config.scale_embedding else 1.0,
        rescaled=True,
        has_pooler=False,
    )


def _weights(architecture: Architecture) -> Table:
    stack, skipped = stack_of(architecture), architecture.skipped_positions
    return {
        "tokens/table": Stored("shared.weight"),
        "positions/table": Stored(f"{stack}.embed_positions.weight", skipped_rows=skipped),
        **torch_layers({}, {"norm": f"{stack}.layernorm_embedding"}),
        **torch_blocks(architecture.layers, f"{stack}.layers", _PROJECTIONS, _NORMS),
    }


BART = Family(
    architecture=_architecture,
    required={"tie_word_embeddings": True},
    weights=_weights,
    plain_name=lambda name: re.sub(
        r"^(en|de)coder\.embed_tokens", "shared", name.removeprefix("model.")
    ),
    unused=r"(en|de)coder\.version|(lm_head|classification_head|qa_outputs)\..*",
    zero=("final_logits_bias",),
    two_stacks=True,
)
