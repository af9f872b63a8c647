import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.words import join_words, normalize_punctuation, split_words

CURLY = "\N{RIGHT SINGLE QUOTATION MARK}"
FAMILY = "\N{WOMAN}\N{ZERO WIDTH JOINER}\N{GIRL}"
PIECES = st.sampled_from([*"aA1 .'-@(:\u0301\x01", "n't", "www."]) | st.integers(0, 0x1FAFF).map(
    chr
)
SENTENCES = {
    "": "",
    "Bees don't sting, and can't swim.": "Bees do n't sting , and ca n't swim .",
    f"It{CURLY}s Ann{CURLY}s; I won{CURLY}t": f"It {CURLY}s Ann {CURLY}s ; I wo n{CURLY}t",
    "I wouldn't've asked O'Neill!": "I would n't 've asked O'Neill !",
    "Bees' wax is 'safe' (\"safe\")...": "Bees ' wax is ' safe ' ( \" safe \" ) ...",
    "Dr. J. Ames left the U.S. at 3:30 p.m. too.": "Dr. J. Ames left the U.S. at 3:30 p.m. too .",
    "It lacks vitamin D.": "It lacks vitamin D .",
    "Pay $1,200.50, or 5% of -3.5?!": "Pay $ 1,200.50 , or 5 % of -3.5 ?!",
    "See (https://example.org/a_(b)?c=d).": "See ( https://example.org/a_(b)?c=d ) .",
    "Write to ann.o'neill@example.org.": "Write to ann.o'neill@example.org .",
    "A well-known X-ray of H2O by R&D": "A well-known X-ray of H2O by R&D",
    "Café, cafe\u0301's, हिन्दी, 蜜蜂": "Café , cafe\u0301 's , हिन्दी , 蜜蜂",
    "We're gonna win": "We 're gon na win",
}


@pytest.mark.parametrize(("text", "words"), SENTENCES.items())
def test_text_is_split_like_the_treebank_and_joined_again(text, words):
    assert split_words(text) == split_words(words) == words.split()
    assert join_words(words.split()) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"us{FAMILY}👍🏽🇫🇷🇩🇪!", f"us {FAMILY} 👍🏽 🇫🇷 🇩🇪 !"),
        ("I cannot\tgo--it's 10km\n", "I can not go -- it 's 10 km"),
        ("I don 't, can' t, won ' t, mustnt", "I do n't , ca n't , wo n't , must nt"),
        ("`s` is 5\u20132\u2032", "` s ` is 5 \u2013 2 \u2032"),
        ("red and/or blue.Then stop", "red and / or blue . Then stop"),
    ],
)
def test_words_without_a_space_between_them_are_parted(text, words):
    assert split_words(text) == words.split()


@pytest.mark.parametrize("mark", "'`\xb4\u2018\u2019\u201b\u02bc\u02b9\u2032\uff07\x92")
def test_whatever_is_typed_for_an_apostrophe_is_one(mark):
    text, words = "Ann's dogs DON'T, they're O'Neill's", "Ann 's dogs DO N'T , they 're O'Neill 's"
    text, words = text.replace("'", mark), words.replace("'", mark)
    assert split_words(text) == split_words(words) == words.split()
    assert join_words(words.split()) == text
    assert (lemma(f"n{mark}t", "RB"), lemma(f"{mark}re", "VBP")) == ("not", "be")


@pytest.mark.parametrize("sign", "-\u2212\u2013\uff0d")
def test_a_number_keeps_its_sign(sign):
    text, words = "-5 x=-.5 [-2] -3km -$4 $-6", "-5 x = -.5 [ -2 ] -3 km -$ 4 $ -6"
    assert split_words(text.replace("-", sign)) == words.replace("-", sign).split()
    assert [normalize_punctuation(x) for x in words.replace("-", sign).split()] == words.split()


@settings(max_examples=150)
@given(st.lists(PIECES).map("".join))
def test_only_white_space_is_lost(text):
    words = split_words(text)
    assert "".join(words) == "".join(text.split()) == "".join(join_words(words).split())
    assert all(word.split() == [word] for word in words)


@pytest.mark.parametrize("unit", ["a", "a+", "a.", "n't", "1,", "www.)", "\u0301", " ", "A. "])
def test_long_repetitive_text_is_split_whole(unit):
    text = unit * 10_000 + "x"
    assert "".join(split_words(text)) == "".join(text.split())


def test_anything_but_a_string_is_refused():
    with pytest.raises(InputError, match="must be a string, not list"):
        split_words(["bees"])
