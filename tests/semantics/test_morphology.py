import pickle

import pytest

from lvae_jax.semantics.morphology import in_lexicon, inflect, lemma

LISTED = [
    ("bee", "NNS", "bees"),
    ("mouse", "NNS", "mice"),
    ("leaf", "NNS", "leaves"),
    ("leave", "VBZ", "leaves"),
    ("see", "VBD", "saw"),
    ("find", "VBN", "found"),
    ("make", "VBG", "making"),
    ("visit", "VBG", "visiting"),
    ("be", "VBZ", "is"),
    ("be", "VBP", "are"),
    ("be", "VBD", "was"),
    ("have", "VBZ", "has"),
    ("big", "JJR", "bigger"),
    ("good", "JJS", "best"),
    ("un-take", "VBD", "un-took"),
    ("American", "NNPS", "Americans"),
]
INVENTED = [
    ("wug", "NNS", "wugs"),
    ("wug", "VBD", "wugged"),
    ("glorch", "VBZ", "glorches"),
    ("blicky", "NNS", "blickies"),
    ("blicky", "JJR", "blickier"),
    ("florpize", "VBG", "florpizing"),
    ("snorp", "VBN", "snorped"),
]


@pytest.mark.parametrize(("base", "tag", "form"), LISTED + INVENTED)
def test_a_form_and_its_lemma_give_each_other(base, tag, form):
    assert lemma(form, tag) == base
    assert inflect(base, tag) == form


def test_only_proper_nouns_keep_their_capitals():
    assert lemma("Bees", "NNS") == "bee"
    assert lemma("The", "DT") == "the"
    assert lemma("McCoy", "NNP") == "McCoy"
    assert inflect("Go", "VBD") == "Went"


def test_a_base_form_is_left_alone():
    assert lemma("saw", "VB") == "saw"
    assert lemma("news", "NN") == "news"


def test_only_dictionary_forms_of_the_right_class_are_listed():
    words = ["decide", "decided", "decision", "zorble"]
    assert [word for word in words if in_lexicon(word, "VB")] == ["decide"]


def test_contractions_are_spelt_out():
    pairs = [("'s", "VBZ"), ("'ve", "VBP"), ("wo", "MD"), ("n't", "RB"), ("'s", "POS")]
    assert [lemma(*pair) for pair in pairs] == ["be", "have", "will", "not", "'s"]


@pytest.mark.parametrize("word", ["", "-", "42", "a-", "?!"])
def test_what_is_no_word_is_unchanged(word):
    assert {f(word, tag) for f in (lemma, inflect) for tag in ("NNS", "VBG", "")} == {word}


def test_unknown_words_load_no_pickle(monkeypatch):
    monkeypatch.delattr(pickle, "load")
    assert lemma("zorbled", "VBD") == "zorble"
    assert inflect("zorble", "VBG") == "zorbling"
