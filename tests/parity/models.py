"""Tiny random PyTorch models of every family, and how far ours are from them."""

import jax
import numpy as np
import torch
import transformers

from lvae_jax.nn.steering import Steering

IDS = np.random.default_rng(0).integers(3, 50, size=(3, 40))  # far enough for T5's wide buckets
MASK = np.arange(40) < np.array([[40], [2], [6]])

# Matrices are square where they can be, which would hide a wrong transpose from a shape check.
_BERT = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4}
_BERT |= {"num_hidden_layers": 2}
_LLAMA = _BERT | {"num_key_value_heads": 2, "max_position_embeddings": 64}
_T5 = {"d_model": 32, "d_ff": 32, "d_kv": 4, "num_heads": 3, "num_layers": 2}
_T5 |= {"num_decoder_layers": 3, "relative_attention_num_buckets": 16}
_T5 |= {"relative_attention_max_distance": 32}
_BART = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 16, "encoder_layers": 1}
_BART |= {"decoder_layers": 2, "encoder_attention_heads": 2, "decoder_attention_heads": 4}
SIZES = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "mpnet"), _BERT),
    **dict.fromkeys(("llama", "mistral", "qwen2"), _LLAMA),
    **dict.fromkeys(("t5", "mt5"), _T5),
    "distilbert": {"dim": 32, "hidden_dim": 32, "n_heads": 4, "n_layers": 2},
    "gpt2": {"n_embd": 32, "n_inner": 32, "n_head": 4, "n_layer": 2},
    "bart": _BART,
}


def tiny(family, folder, auto=None, own_head=False, **changes):
    """Norms and biases are random too: as ones and zeros they would hide a mix-up."""
    config = transformers.AutoConfig.for_model(family, vocab_size=50, **SIZES[family] | changes)
    torch.manual_seed(0)
    model = (auto or usual_class(family)).from_config(config)
    if own_head:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    model.save_pretrained(folder, max_shard_size="40KB")
    return model.eval()


def usual_class(family):
    if family in ("t5", "mt5", "bart"):
        return transformers.AutoModelForSeq2SeqLM
    is_causal = family in ("gpt2", "llama", "mistral", "qwen2")
    return transformers.AutoModelForCausalLM if is_causal else transformers.AutoModel


def gaps(ours, theirs, side, ids=IDS, mask=MASK):
    """For each hidden state, and a decoder's logits, the largest difference at a real token and
    the largest value."""
    ids_in, mask_in, steering = torch.tensor(ids).long(), torch.tensor(mask).long(), Steering()
    with torch.no_grad():
        if not theirs.config.is_encoder_decoder:
            output = theirs(input_ids=ids_in, attention_mask=mask_in, output_hidden_states=True)
            wanted = list(output.hidden_states)
        elif side == "encoder":
            encoder = theirs.get_encoder()
            wanted = list(encoder(ids_in, mask_in, output_hidden_states=True).hidden_states)
        else:
            context = 0.3 * torch.randn(len(ids), 5, theirs.config.d_model)
            output = theirs(
                encoder_outputs=(context,), decoder_input_ids=ids_in, output_hidden_states=True
            )
            wanted, steering = list(output.decoder_hidden_states), Steering(context=context.numpy())
    found = jax.jit(lambda net: net(ids, mask, steering))(ours)
    if side == "decoder":
        found, wanted = [*found, ours.logits(found[-1])], [*wanted, output.logits]
    pairs = [(np.asarray(a)[mask], b.numpy()[mask]) for a, b in zip(found, wanted, strict=True)]
    return np.array([(np.abs(a - b).max(), np.abs(b).max()) for a, b in pairs])


def worst_gap(*arguments):
    return gaps(*arguments)[:, 0].max()
