import json
import string

import pytest
import tokenizers

from lvae_jax import InputError
from lvae_jax.nn.backbones.sources import open_source
from lvae_jax.nn.backbones.tokenizer import Tokenizer, with_characters
from lvae_jax.runtime.initialization import resolve
from tests.hf_folders import write_bert, write_gpt2
from tests.support import small_config

FORMULA = r"\frac{a}{b}^c é"


def sentence_pieces():
    """Like T5's, it lacks some punctuation."""
    known = sorted(set(string.ascii_lowercase + string.punctuation + "▁") - set(r"\{}^"))
    words = [a + b + "ing" for a in "bcdfg" for b in "aeiou"]
    vocabulary = [("</s>", 0), ("<unk>", 0), *((x, -9) for x in known)]
    vocabulary += [(word, -1 - rank / 10) for rank, word in enumerate(words)]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, 1, False))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.decoder = tokenizers.decoders.Metaspace()
    return Tokenizer(backend=backend, start=0, end=0)


def spelled(tokenizer, text):
    return tokenizer.backend.decode(tokenizer.backend.encode(text).ids)


def test_missing_characters_take_the_ids_of_the_rarest_pieces():
    before = sentence_pieces()
    after = with_characters(before, [FORMULA], verbatim=True)
    assert spelled(before, FORMULA) != FORMULA == spelled(after, FORMULA)
    assert after.size == before.size
    assert after.pieces(["baing"]) == before.pieces(["baing"])
    assert spelled(after, "guing") == "guing"


def test_a_script_that_does_not_fit_is_refused():
    script = "".join(map(chr, range(0x4E00, 0x4E28)))
    with pytest.raises(InputError, match="lacks 40 characters"):
        with_characters(sentence_pieces(), [script], verbatim=True)


def test_a_decoder_stops_rewriting_the_characters_of_its_text_and_an_encoder_goes_on():
    before = sentence_pieces()
    before.backend.normalizer = tokenizers.normalizers.NFKC()
    assert spelled(with_characters(before, ["x²"], verbatim=True), "x²") == "x²"
    assert spelled(with_characters(before, ["x²"], verbatim=False), "x²") == "x2"
    assert with_characters(before, ["plain"], verbatim=False) is before


def test_an_autoencoders_decoder_learns_the_characters_of_its_text(tmp_path):
    folder = write_gpt2(tmp_path)
    sentence_pieces().backend.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    spec = resolve(small_config(decoder__backbone=folder, max_length=40), [FORMULA])
    ids = spec.tokenize([FORMULA], "decoder").ids
    assert spec.tokenizers["decoder"].decode(ids[None]) == [FORMULA]
    assert spec.check_readable([FORMULA]) == 0
    with pytest.raises(InputError, match=r"^sentence 2: the decoder's vocabulary cannot spell 'í'"):
        spec.check_readable([FORMULA, "garcía"])


def test_an_encoder_may_fold_case_and_accents_but_not_lose_a_word(tmp_path):
    tokenizer = open_source(str(write_bert(tmp_path)), "encoder").tokenizer(())
    assert tokenizer.coverage(["Cäts SLEEP", "cats 😀 sleep", ""]).lost == {1: "😀"}


def test_a_symbol_that_leaves_no_unknown_token_is_found():
    backend = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "b": 1}, []))
    assert Tokenizer(backend, spaced=False).coverage(["ab", "acb"]).lost == {1: "c"}
