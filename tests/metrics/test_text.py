import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu, sentence_bleu

from lvae_jax.metrics.text import bleu1, reconstruction_scores

words = st.lists(st.sampled_from("abcde"), min_size=1, max_size=8)


def test_bleu1_by_hand():
    assert bleu1("a b c", "a b d e") == pytest.approx(0.4777, abs=1e-4)
    assert bleu1("", "a") == 0


@given(words, words)
def test_bleu1_equals_nltk(said, wanted):
    with warnings.catch_warnings(action="ignore"):
        reference = sentence_bleu([wanted], said, weights=(1,))
    assert bleu1(" ".join(said), " ".join(wanted)) == pytest.approx(reference)


def test_corpus_scores():
    said = ["the cat sat on the mat", "a dog ran in the  park today"]
    wanted = ["the cat sat on a mat here", "a dog ran in the park today"]
    scores = reconstruction_scores(said, wanted)
    reference = corpus_bleu([[text.split()] for text in wanted], [text.split() for text in said])
    assert scores["bleu"] == pytest.approx(100 * reference)
    assert scores["exact_match"] == 0.5
