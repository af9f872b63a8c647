"""Against PyTorch transformers. Run by `make parity`, which installs it."""

import jax
import numpy as np
import pytest
import torch
import transformers

from lvae_jax.backbones.sources import open_source
from tests.support import load_backbone

TEXTS = ["Animals require food to survive.", "water", "Zoë 's 2 magnets ( a ; b ) attract iron"]
IDS = np.random.default_rng(0).integers(50, size=(3, 9))
MASK = np.arange(9) < np.array([[9], [2], [6]])


def randomized(model, folder):
    """Norms and biases too, which start as ones and zeros and would hide a mix-up."""
    torch.manual_seed(0)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    model.save_pretrained(folder)
    return model.eval()


def tiny_bert(folder, cls=transformers.BertModel, **changes):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4}
    config = transformers.BertConfig(vocab_size=50, num_hidden_layers=3, **sizes, **changes)
    return randomized(cls(config), folder).base_model


def tiny_gpt2(folder, **changes):
    sizes = {"n_embd": 32, "n_inner": 32, "n_head": 4, "n_layer": 3}  # square, to hide a transpose
    config = transformers.GPT2Config(
        vocab_size=50, bos_token_id=0, eos_token_id=0, **sizes, **changes
    )
    return randomized(transformers.GPT2LMHeadModel(config), folder)


def worst_gap(ours, theirs, ids=IDS, mask=MASK):
    """The largest difference at a real token, over all hidden states and any logits."""
    inputs = {"input_ids": torch.tensor(ids).long(), "attention_mask": torch.tensor(mask).long()}
    with torch.no_grad():
        output = theirs(**inputs, output_hidden_states=True)
    found, wanted = jax.jit(lambda net: net(ids, mask))(ours), list(output.hidden_states)
    if ours.architecture.causal:
        found, wanted = [*found, ours.logits(found[-1])], [*wanted, output.logits]
    return max(np.abs(a - b.numpy())[mask].max() for a, b in zip(found, wanted, strict=True))


@pytest.mark.parametrize(
    ("make", "changes"),
    [
        (tiny_bert, {}),
        (tiny_bert, {"cls": transformers.BertForMaskedLM, "hidden_act": "gelu_new"}),
        (tiny_bert, {"hidden_act": "relu", "layer_norm_eps": 1e-2}),
        (tiny_gpt2, {}),
        (tiny_gpt2, {"activation_function": "gelu", "layer_norm_epsilon": 1e-2}),
        (tiny_gpt2, {"activation_function": "silu", "tie_word_embeddings": False}),
    ],
)
def test_tiny_random_models(make, changes, tmp_path):
    theirs = make(tmp_path, **changes)
    assert worst_gap(load_backbone(tmp_path), theirs) < 1e-4


@pytest.mark.parametrize(
    ("make", "swap"),
    [
        (tiny_bert, {"activation": "gelu_new"}),
        (tiny_gpt2, {"activation": "gelu"}),
        (tiny_gpt2, {"norm_epsilon": 1e-3}),
    ],
)
def test_the_tolerance_catches_a_swap(make, swap, tmp_path):
    theirs = make(tmp_path)
    assert worst_gap(load_backbone(tmp_path, **swap), theirs) > 1e-4


def test_berts_pooler(tmp_path):
    theirs, ours = tiny_bert(tmp_path), load_backbone(tmp_path, pooler=True)
    wanted = theirs(torch.tensor(IDS), torch.tensor(MASK)).pooler_output.detach()
    np.testing.assert_allclose(np.tanh(ours.pooler(ours(IDS, MASK)[-1][:, 0])), wanted, atol=1e-4)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "side"),
    [
        ("google-bert/bert-base-cased", "encoder"),
        ("sentence-transformers/all-MiniLM-L6-v2", "encoder"),
        ("openai-community/gpt2", "decoder"),
        ("distilbert/distilgpt2", "decoder"),
    ],
)
def test_real_models_and_their_tokenizers(name, side):
    source = open_source(name, side)
    ids, mask = source.tokenizer([]).encode(TEXTS, 64).padded(np.arange(3), 20)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source.folder)
    spelled = TEXTS if side == "encoder" else [f" {text}<|endoftext|>" for text in TEXTS]
    assert [row[m].tolist() for row, m in zip(ids, mask, strict=True)] == tokenizer(
        spelled
    ).input_ids
    auto = transformers.AutoModel if side == "encoder" else transformers.AutoModelForCausalLM
    gap = worst_gap(
        load_backbone(source.folder), auto.from_pretrained(source.folder).eval(), ids, mask
    )
    print(f"{name}: {gap:.1e}")
    assert gap < 2e-3
