import functools
import hashlib
import itertools
import random

import pytest
from nltk import Tree

from lvae_jax.data.corpora import grammar
from lvae_jax.data.corpora.grammar import FACTORS, parse, realize
from lvae_jax.data.example import SPLITS

generate = functools.cache(grammar.generate)
CORE = ("subject", "verb", "object")


def combinations(split, names):
    return {tuple(example.annotations[name] for name in names) for example in generate(split)}


@pytest.mark.parametrize(
    ("factors", "text", "roles"),
    [
        (
            "child buy chair singular present affirmative statement none",
            "the child buys an old chair",
            "ARG0 ARG0 V ARG1 ARG1 ARG1",
        ),
        (
            "woman hide tools plural past negative statement town",
            "the women did not hide tools in town",
            "ARG0 ARG0 O ARGM-NEG V ARG1 ARGM-LOC ARGM-LOC",
        ),
        (
            "king sell clock singular future negative question again",
            "will the king not sell the clock again ?",
            "ARGM-MOD ARG0 ARG0 ARGM-NEG V ARG1 ARG1 ARGM-TMP O",
        ),
        (
            "nurse carry lamps singular present affirmative question none",
            "does the nurse carry two lamps ?",
            "O ARG0 ARG0 V ARG1 ARG1 O",
        ),
    ],
)
def test_sentences_by_hand(factors, text, roles):
    example = grammar.realize(dict(zip(grammar.FACTORS, factors.split(), strict=True)))
    assert (example.text, example.annotations["roles"]) == (text, roles.split())


def test_trees_and_roles_fit_the_words():
    for example in generate("test"):
        tree, roles = Tree.fromstring(example.annotations["tree"]), example.annotations["roles"]
        assert tree.leaves() == example.text.split()
        assert len(roles) == len(tree.leaves())
        assert [tag[:2] for (_, tag), r in zip(tree.pos(), roles, strict=True) if r == "V"] == [
            "VB"
        ]


def test_held_out_triples_are_new_though_their_pairs_are_not():
    for first, second in itertools.combinations(SPLITS, 2):
        assert not combinations(first, CORE) & combinations(second, CORE)
    for pair in itertools.combinations(grammar.FACTORS, 2):
        assert combinations("test", pair) <= combinations("train", pair)


def test_the_corpus_never_changes():
    """A run resumes only on the very sentences that it began with."""
    texts = [example.text for split in SPLITS for example in generate(split)]
    assert len(set(texts)) == 13_500
    assert hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16] == "2359c6c0cdaca952"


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
