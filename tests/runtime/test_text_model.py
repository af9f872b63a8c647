"""Each kind of model refuses a sentence that it cannot read whole."""

import pytest

import lvae_jax as lvae
from tests.support import ROOT

STORED = ROOT / "tests" / "runtime" / "storage" / "format_2"


@pytest.mark.parametrize(
    ("name", "call", "place"),
    [
        ("sentence_encoder", lambda model, texts: model.encode(texts), "sentence 3"),
        ("sentence_encoder", lambda model, texts: model.similarity(["cats"] * 3, texts), "pair 3"),
        ("codebook_features", lambda model, texts: model.active_codes(texts), "sentence 3"),
        ("averaged_codes", lambda model, texts: model.reconstruct(texts), "sentence 3"),
        ("typed_gumbel_codes", lambda model, texts: model.infer([[x] for x in texts]), "input 3"),
        ("inn_over_dsr", lambda model, texts: model.encode(texts), "sentence 3"),
    ],
)
def test_one_token_too_many_is_refused(name, call, place):
    model = lvae.load(STORED / name)
    limit = model.max_tokens
    texts = ["cats", "cats " * limit, "cats " * (limit + 1)]
    assert model.count_tokens(texts).tolist() == [1, limit, limit + 1]
    with pytest.raises(lvae.InputError, match=f"^{place}: the sentence has {limit + 1} tokens, "):
        call(model, texts)
