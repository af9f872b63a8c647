import itertools
import random

import pytest

from lvae_jax.data.corpora.grammar import FACTORS, parse, realize


def test_a_sentence_gives_its_factors():
    assert parse("did the women not hide two lamps at the market ?") == {
        "subject": "woman",
        "verb": "hide",
        "object": "lamps",
        "number": "plural",
        "tense": "past",
        "negation": "negative",
        "question": "question",
        "modifier": "market",
    }


def test_parse_inverts_realize_for_every_inflection_of_every_subject_and_verb():
    rng = random.Random(0)
    names = [name for name in FACTORS if name not in ("object", "modifier")]
    for values in itertools.product(*(FACTORS[name] for name in names)):
        factors = {name: rng.choice(FACTORS[name]) for name in ("object", "modifier")}
        factors.update(zip(names, values, strict=True))
        assert parse(realize(factors).text) == factors


@pytest.mark.parametrize(
    "text",
    [
        "",
        "the farmer sell a ladder",
        "the farmers does not sell a ladder",
        "the farmer did not sold a ladder",
        "the farmer does sell a ladder",
        "the farmer sells the ladder",
        "the wizard sells a ladder",
        "the farmer sells a ladder again again",
        "the farmer sells a ladder none",
        "the farmer sells a ladder ?",
        "does the farmer sell a ladder",
        "The farmer sells a ladder",
        "the farmer  sells a ladder",
    ],
)
def test_what_the_grammar_cannot_say_has_no_factors(text):
    assert parse(text) is None
