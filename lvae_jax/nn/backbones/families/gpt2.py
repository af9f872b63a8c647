"""GPT-2 (Radford et al. 2019), and the models that share its files, such as DistilGPT2."""

from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families.family import Family, Found, Stored, Table

_PROJECTIONS = {"output": "attn.c_proj", "up": "mlp.c_fc", "down": "mlp.c_proj"}
_NORMS = {"attention_norm": "ln_1", "mlp_norm": "ln_2"}


def _architecture(found: Found) -> Architecture:
    config = found.config
    return Architecture(
        family="gpt2",
        vocabulary=config.vocab_size,
        positions=config.n_positions,
        width=config.n_embd,
        mlp_width=config.n_inner or 4 * config.n_embd,
        layers=config.n_layer,
        heads=config.n_head,
        activation=config.activation_function,
        norm_epsilon=config.layer_norm_epsilon,
        causal=True,
        norm_first=True,
        own_head=found.side == "decoder" and not config.tie_word_embeddings,
        has_pooler=False,
    )


def _weights(architecture: Architecture) -> Table:
    # GPT-2 stores its matrices as (inputs, outputs), as we do, so nothing is transposed.
    table = {
        "tokens/table": Stored("wte.weight"),
        "positions/table": Stored("wpe.weight"),
        "head/table": Stored("lm_head.weight"),
        "norm/scale": Stored("ln_f.weight"),
        "norm/bias": Stored("ln_f.bias"),
    }
    for layer in range(architecture.layers):
        ours, theirs = f"blocks/{layer}/", f"h.{layer}."
        for leaf, stored_leaf in (("kernel", "weight"), ("bias", "bias")):
            for index, name in enumerate(("query", "key", "value")):
                joined = f"{theirs}attn.c_attn.{stored_leaf}"
                table[f"{ours}{name}/{leaf}"] = Stored(joined, share=(index, 3))
            for name, stored in _PROJECTIONS.items():
                table[f"{ours}{name}/{leaf}"] = Stored(f"{theirs}{stored}.{stored_leaf}")
        for name, stored in _NORMS.items():
            table[f"{ours}{name}/scale"] = Stored(f"{theirs}{stored}.weight")
            table[f"{ours}{name}/bias"] = Stored(f"{theirs}{stored}.bias")
    return table


GPT2 = Family(
    architecture=_architecture,
    required={"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    weights=_weights,
    plain_name=lambda name: name.removeprefix("transformer."),
    unused=r"h\.\d+\.attn\.(masked_)?bias|(score|classifier|qa_outputs|multiple_choice_head)\..*",
)
