import string

import pytest
import tokenizers

from lvae_jax import InputError
from lvae_jax.backbones.characters import with_characters
from lvae_jax.backbones.tokenizer import Tokenizer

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
    after = with_characters(before, [FORMULA])
    assert spelled(before, FORMULA) != FORMULA == spelled(after, FORMULA)
    assert after.size == before.size
    assert after.pieces(["baing"]) == before.pieces(["baing"])
    assert spelled(after, "guing") == "guing"


def test_a_script_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="lacks 40 characters"):
        with_characters(sentence_pieces(), ["".join(map(chr, range(0x4E00, 0x4E28)))])
