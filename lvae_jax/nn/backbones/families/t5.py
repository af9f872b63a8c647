"""Either half of T5 (Raffel et al. 2020), Flan-T5 or mT5."""

import re

from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families.family import (
    Family,
    Found,
    Stored,
    Table,
    stack_of,
    torch_blocks,
)

_ATTENTION = ("query", "key", "value", "output")
_POSITIONS = 512  # relative positions set no limit; this is the length that it was trained on


def _architecture(found: Found) -> Architecture:
    config, decodes = found.config, found.side == "decoder"
    # The first T5 ties its head and scales it down; later ones do neither. transformers 5 calls
    # them all tied, and saves the difference under another name.
    tied = found.entries.get("tie_word_embeddings", True)
    scaled = config.model_type == "t5" and found.entries.get("scale_decoder_outputs", tied)
    return Architecture(
        family=config.model_type,
        vocabulary=config.vocab_size,
        positions=_POSITIONS,
        width=config.d_model,
        mlp_width=config.d_ff,
        layers=config.num_decoder_layers if decodes else config.num_layers,
        heads=config.num_heads,
        head_size=config.d_kv,
        activation=config.dense_act_fn,
        gated=config.is_gated_act,
        norm_epsilon=config.layer_norm_epsilon,
        causal=decodes,
        cross_attention=decodes,
        norm_first=True,
        rms_norm=True,
        biases=(),
        scaled_attention=False,
        own_head=decodes and not scaled and (not tied or "lm_head.weight" in found.tensors),
        head_gain=config.d_model**-0.5 if scaled else 1.0,
        learned_positions=False,
        relative_buckets=config.relative_attention_num_buckets,
        relative_reach=config.relative_attention_max_distance,
        rescaled=True,
        has_pooler=False,
    )


def _weights(architecture: Architecture) -> Table:
    stack = stack_of(architecture)
    mlp = "layer.2" if stack == "decoder" else "layer.1"
    inner = {"gate": "wi_0", "up": "wi_1"} if architecture.gated else {"up": "wi"}
    projections = (
        {name: f"layer.0.SelfAttention.{name[0]}" for name in _ATTENTION}
        | {f"cross/{name}": f"layer.1.EncDecAttention.{name[0]}" for name in _ATTENTION}
        | {ours: f"{mlp}.DenseReluDense.{x}" for ours, x in (inner | {"down": "wo"}).items()}
    )
    norms = {
        "attention_norm": "layer.0.layer_norm",
        "cross_norm": "layer.1.layer_norm",
        "mlp_norm": f"{mlp}.layer_norm",
    }
    return {
        "tokens/table": Stored("shared.weight"),
        "head/table": Stored("lm_head.weight"),
        "norm/scale": Stored(f"{stack}.final_layer_norm.weight"),
        "relative_bias/table": Stored(
            f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        ),
        **torch_blocks(architecture.layers, f"{stack}.block", projections, norms),
    }


T5 = Family(
    architecture=_architecture,
    weights=_weights,
    plain_name=lambda name: re.sub(
        r"^(en|de)coder\.embed_tokens", "shared", name.removeprefix("transformer.")
    ),
    unused=r".*EncDecAttention\.relative_attention_bias\.weight"
    r"|(classifi\w+|qa_outputs)\..*",
    two_stacks=True,
)
