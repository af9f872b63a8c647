import numpy as np
import pytest
import torch
import transformers

import lvae_jax as lvae
from lvae_jax.probes.language_models import load_language_model

NAME, TEXTS = (
    "distilbert/distilgpt2",
    ["plants need light to make food", "food food require", "ice"],
)


@pytest.mark.hub
def test_losses_are_those_of_transformers():
    theirs = transformers.AutoModelForCausalLM.from_pretrained(NAME).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    rows = [torch.tensor([[tokenizer.bos_token_id, *tokenizer(f" {t}").input_ids]]) for t in TEXTS]
    wanted = [theirs(ids, labels=ids).loss.item() for ids in rows]
    np.testing.assert_allclose(load_language_model(NAME)(TEXTS), wanted, atol=1e-3)
    with pytest.raises(lvae.InputError, match="decoder-only"):
        load_language_model("google-t5/t5-small")
