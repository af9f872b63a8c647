import random

import pytest

from lvae_jax.data.corpora.grammar import FACTORS, realize
from lvae_jax.semantics.grammatical_number import number_of
from lvae_jax.semantics.main_clause import (
    agree_with_subject,
    change_polarity,
    change_tense,
    grammar_errors,
    inflect_like_main_verb,
    is_negative,
    subject_of,
    tense_of,
    verb_lemmas,
)
from lvae_jax.semantics.roles import Phrase, phrases_of

ROLES = {"0": "ARG0", "1": "ARG1", "2": "ARG2", "M": "ARGM-MOD", "N": "ARGM-NEG", "T": "ARGM-TMP"}


def sentence(notation):
    """From "0 cats|V sleep" to phrases."""
    parts = (part.split(" ", 1) for part in notation.split("|"))
    return [Phrase(ROLES.get(role, role), text) for role, text in parts]


def realized(factors, **changes):
    example = realize(factors | changes)
    return phrases_of(example.text.split(), example.annotations["roles"])


def text_of(phrases, role):
    return next(phrase.text for phrase in phrases if phrase.role == role)


@pytest.fixture(scope="module")
def sample():
    rng = random.Random(0)
    return [{name: rng.choice(values) for name, values in FACTORS.items()} for _ in range(1000)]


def test_runs_of_equal_tags_become_phrases():
    phrases = phrases_of(["a", "cat", "is", "fed"], ["ARG1", "ARG1", "O", "V"])
    assert phrases == [("ARG1", "a cat"), ("O", "is"), ("V", "fed")]


def test_tense_and_polarity_match_the_grammar(sample):
    for factors in sample:
        phrases = realized(factors)
        assert tense_of(phrases) == factors["tense"]
        assert is_negative(phrases) == (factors["negation"] == "negative")
        for tense in FACTORS["tense"]:
            assert change_tense(phrases, tense) == realized(factors, tense=tense)
        for value in FACTORS["negation"]:
            assert change_polarity(phrases, value == "negative") == realized(
                factors, negation=value
            )


def test_agreement_and_new_verbs_match_the_grammar(sample):
    for factors in sample:
        for number in FACTORS["number"]:
            phrases, expected = realized(factors), realized(factors, number=number)
            phrases[subject_of(phrases)] = Phrase("ARG0", text_of(expected, "ARG0"))
            assert agree_with_subject(phrases) == expected
        for verb in FACTORS["verb"]:
            assert inflect_like_main_verb(verb, realized(factors)) == text_of(
                realized(factors, verb=verb), "V"
            )


@pytest.mark.parametrize(
    ("phrases", "expected"),
    [
        ("children|the women|people|bacteria|oil and water|they|living things|two species", True),
        ("cats in a box|animals that eat meat|rocks formed by heat|most of the stars|gases", True),
        ("gas|a species|mass|physics|it|adding heat to foods|a box of cats|the virus", False),
        ("to heat foods|an animal eating plants|most of the water|the birds 's nest|", False),
    ],
)
def test_number_comes_from_the_head(phrases, expected):
    assert [x for x in phrases.split("|") if (number_of(x) == "plural") != expected] == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("1 cats|O is|V startled|0 by a noise", "1 cats|O are|V startled|0 by a noise"),
        ("1 a cat|O have been|V fed", "1 a cat|O has been|V fed"),
        ("O Was|1 the cats|V fed|O ?", "O Were|1 the cats|V fed|O ?"),
        ("0 A plant|O do|N n't|V eat", "0 A plant|O does|N n't|V eat"),
        ("0 a plant|O don't|V eat", "0 a plant|O doesn't|V eat"),
        ("0 a fire|V give off|1 heat", "0 a fire|V gives off|1 heat"),
        ("0 a hen|V lay|1 eggs", "0 a hen|V lays|1 eggs"),
        ("O there|V is|1 two cats", "O there|V are|1 two cats"),
        ("1 I|V is|2 here", "1 I|V am|2 here"),
        ("0 plates colliding|V causes|1 it", "0 plates colliding|V causes|1 it"),
        ("0 an atom|V consisted|1 of it", "0 an atom|V consisted|1 of it"),
        ("0 fish|V swim", "0 fish|V swim"),
        ("0 a cat|V learnt|1 it", "0 a cat|V learnt|1 it"),
        ("1 mass|M can|O be|V measured", "1 mass|M can|O be|V measured"),
        ("V close|1 the door", "V close|1 the door"),
    ],
)
def test_agreed(before, after):
    assert agree_with_subject(sentence(before)) == sentence(after)


@pytest.mark.parametrize(
    ("present", "past", "future"),
    [
        ("1 cats|O are|V fed", "1 cats|O were|V fed", "1 cats|M will|O be|V fed"),
        ("0 it|O has|V eaten", "0 it|O had|V eaten", "0 it|M will|O have|V eaten"),
        ("0 it|V has|1 fur", "0 it|V had|1 fur", "0 it|M will|V have|1 fur"),
        ("1 it|V is|N not|2 red", "1 it|V was|N not|2 red", "1 it|M will|N not|V be|2 red"),
        ("V Is|1 it|2 red|O ?", "V Was|1 it|2 red|O ?", "M Will|1 it|V be|2 red|O ?"),
        ("0 it|N never|V eats", "0 it|N never|V ate", "0 it|M will|N never|V eat"),
        ("O there|V are|1 cats", "O there|V were|1 cats", "O there|M will|V be|1 cats"),
    ],
)
def test_each_tense_leads_to_the_others(present, past, future):
    forms = {"present": present, "past": past, "future": future}
    for start in forms.values():
        for tense, expected in forms.items():
            assert change_tense(sentence(start), tense) == sentence(expected)


@pytest.mark.parametrize(
    ("affirmative", "negative"),
    [
        ("1 milk|V is|2 food", "1 milk|V is|N not|2 food"),
        ("0 it|V has|1 fur", "0 it|O does|N not|V have|1 fur"),
        ("0 it|T often|V eats", "0 it|O does|N not|T often|V eat"),
        ("1 it|M can|O be|V seen", "1 it|M can|N not|O be|V seen"),
        ("V is|1 it|2 red|O ?", "V is|1 it|N not|2 red|O ?"),
    ],
)
def test_polarity_goes_both_ways(affirmative, negative):
    assert change_polarity(sentence(affirmative), True) == sentence(negative)
    assert change_polarity(sentence(negative), False) == sentence(affirmative)


@pytest.mark.parametrize(
    ("negative", "affirmative"),
    [
        ("0 Plants|O do|N n't|V eat", "0 Plants|V eat"),
        ("0 it|M wo|N n't|V eat", "0 it|M will|V eat"),
        ("0 it|M cannot|V eat", "0 it|M can|V eat"),
        ("O Doesn't|0 it|V eat|O ?", "O Does|0 it|V eat|O ?"),
        ("O does|N n't|0 it|V eat|O ?", "O does|0 it|V eat|O ?"),
        ("0 it|N never|V eats", "0 it|V eats"),
    ],
)
def test_other_negations_are_removed(negative, affirmative):
    assert change_polarity(sentence(negative), False) == sentence(affirmative)


@pytest.mark.parametrize(
    "notation", ["0 it|M must|V eat", "0 it|V will", "V eating|1 grass", "O hello"]
)
def test_a_sentence_without_tense_cannot_change_it(notation):
    assert tense_of(sentence(notation)) is None
    assert change_tense(sentence(notation), "past") is None


def test_an_unknown_tense_is_refused():
    with pytest.raises(ValueError, match="'perfect'"):
        change_tense(sentence("0 it|V eats"), "perfect")


@pytest.mark.parametrize(
    ("verb", "notation", "expected"),
    [
        ("hide", "1 a cat|O is|V startled", "hidden"),
        ("hide", "0 a cat|O is|V eating", "hiding"),
        ("give off", "0 a fire|V makes|1 heat", "gives off"),
        ("be", "0 cats|V became|1 pets", "were"),
        ("sold", "0 it|V buys", "sold"),
        ("open", "V Close|1 the door", "Open"),
    ],
)
def test_in_form_of(verb, notation, expected):
    assert inflect_like_main_verb(verb, sentence(notation)) == expected


def test_verb_lemmas():
    assert verb_lemmas("Saw") == {"saw", "see"}
    assert verb_lemmas("is") == {"is", "be"}
    assert verb_lemmas("glorps") == {"glorps", "glorp"}


def test_no_sentence_of_the_grammar_has_a_fault(sample):
    assert [found for factors in sample if (found := grammar_errors(realized(factors)))] == []


@pytest.mark.parametrize(
    ("notation", "fault"),
    [
        ("0 the doctors|V hides|1 it", "does not agree"),
        ("O do|0 the artist|N not|V hide|1 toys|O ?", "does not agree"),
        ("O did|0 the baker|V found|1 it|O ?", "inflected after an auxiliary"),
        ("0 the kings|N not|V paint|1 it", "has no auxiliary"),
        ("0 the bakers|O did|V drop|1 it", "does not need"),
        ("M will|0 the nurse|V clean|1 it", "question mark"),
        ("0 the nurse|V cleans|1 it|O ?", "question mark"),
        ("O the nurse", "no verb"),
    ],
)
def test_each_fault_is_named(notation, fault):
    [found] = grammar_errors(sentence(notation))
    assert fault in found
