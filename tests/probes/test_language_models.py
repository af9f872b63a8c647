import nltk.lm
import numpy as np
import pytest
from nltk.util import everygrams

import lvae_jax as lvae
from lvae_jax.probes.language_models import Trigrams
from tests.codecs import Numbers
from tests.support import SENTENCES


def test_trigrams_sum_to_one_with_a_share_for_unseen_words():
    model, words = Trigrams(SENTENCES), {" ", "unseen", *" ".join(SENTENCES).split()}
    for context in [(" ", " "), ("old", "dogs"), ("tall", "dogs"), ("never", "seen")]:
        assert sum(model.probability(word, context) for word in words) == pytest.approx(1)
    known, garbled, foreign = model(["birds need water", "water birds need", "ce n'est pas"])
    assert known < garbled < foreign


def test_trigrams_match_nltk_above_the_unigrams():
    ours, theirs = Trigrams(SENTENCES), nltk.lm.WittenBellInterpolated(3)
    padded = [[" ", " ", *text.split(), " "] for text in SENTENCES]
    theirs.fit(
        [everygrams(words, max_len=3) for words in padded], [*" ".join(SENTENCES).split(), " "]
    )
    theirs.estimator.unigram_score = lambda word: ours.probability(word, ())
    for word in ("need", "sleep", "water"):
        for context in [("old", "dogs"), ("tall", "dogs"), ("cats", "need")]:
            assert ours.probability(word, context) == pytest.approx(theirs.score(word, context))


def test_quality_is_the_inner_sentences_mean_loss():
    def squares(texts):
        return np.array(texts, float) ** 2

    found = lvae.probes.interpolate(Numbers(), "0", "3", steps=4, language_model=squares)
    assert (found.quality, found.quality_of_ends) == (2.5, 4.5)
    assert (
        lvae.probes.interpolate(Numbers(), "0", "3", steps=2, language_model=squares).quality
        is None
    )
