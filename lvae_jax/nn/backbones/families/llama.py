"""Llama (Touvron et al. 2023) and the models built like it: Mistral, Qwen2 and SmolLM."""

from typing import Any

from lvae_jax.nn.backbones.architecture import ROLES, Architecture, Role
from lvae_jax.nn.backbones.families.family import Family, Found, Stored, Table, torch_blocks
from lvae_jax.nn.backbones.families.rotary import rotary_frequencies

_PROJECTIONS = {name: f"self_attn.{name[0]}_proj" for name in ("query", "key", "value", "output")}
_PROJECTIONS |= {name: f"mlp.{name}_proj" for name in ("gate", "up", "down")}
_NORMS = {"attention_norm": "input_layernorm", "mlp_norm": "post_attention_layernorm"}


def _architecture(found: Found) -> Architecture:
    config = found.config
    head_size = (
        getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    )
    frequencies, gain = rotary_frequencies(config.rope_parameters, head_size)
    # Text is kept within a sliding window, where attention is the same as without one.
    window = getattr(config, "sliding_window", None) or config.max_position_embeddings
    return Architecture(
        family=config.model_type,
        vocabulary=config.vocab_size,
        positions=min(config.max_position_embeddings, window),
        width=config.hidden_size,
        mlp_width=config.intermediate_size,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        key_value_heads=config.num_key_value_heads,
        head_size=head_size,
        activation=config.hidden_act,
        norm_epsilon=config.rms_norm_eps,
        causal=True,
        norm_first=True,
        rms_norm=True,
        gated=True,
        biases=_biases(config),
        own_head=found.side == "decoder" and not config.tie_word_embeddings,
        learned_positions=False,
        rotary_frequencies=frequencies,
        rotary_gain=gain,
        rescaled=True,
        has_pooler=False,
    )


def _biases(config: Any) -> tuple[Role, ...]:
    if config.model_type == "llama":
        return ROLES[:4] * bool(config.attention_bias) + ROLES[4:] * bool(config.mlp_bias)
    return ("query", "key", "value") if config.model_type == "qwen2" else ()


def _weights(architecture: Architecture) -> Table:
    return {
        "tokens/table": Stored("embed_tokens.weight"),
        "head/table": Stored("lm_head.weight"),
        "norm/scale": Stored("norm.weight"),
        **torch_blocks(architecture.layers, "layers", _PROJECTIONS, _NORMS),
    }


LLAMA = Family(
    architecture=_architecture,
    weights=_weights,
    plain_name=lambda name: name.removeprefix("model."),
    unused=r".*rotary_emb\.inv_freq|(score|qa_outputs)\..*",
)
