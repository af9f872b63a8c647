import random

import pytest

from lvae_jax.control.goal import BUILT_IN_ATTRIBUTES, goal_of, text_of
from lvae_jax.data.corpora.grammar import FACTORS, realize
from lvae_jax.semantics.roles import phrases_of
from tests.semantics.test_main_clause import sentence


def goal(notation, change):
    name, value = change.split("=")
    asked = ({}, {name: value}) if name in BUILT_IN_ATTRIBUTES else ({name: value}, {})
    return goal_of(sentence(notation), *asked, {})


@pytest.mark.parametrize(
    ("notation", "change", "word"),
    [
        ("0 a mouse|O eats seeds and|V lives|T now", "ARG0=mice", "eats"),
        ("0 a mouse|V eats|1 seeds and lives in a burrow", "ARG0=mice", "lives"),
        ("0 the boy|V opened|1 the door|O and left", "tense=future", "left"),
        ("0 the boy|V opened|1 the door|O and left", "negation=negative", "left"),
        ("1 the cake|O was|V baked|O and was eaten", "ARG1=the cakes", "was"),
        ("0 she|O is going to|V leave", "ARG0=they", "is"),
        ("0 you|V like|1 tea|O , don't you ?", "tense=past", "do"),
        ("T when it rains|O ,|1 the river|V floods", "tense=past", "rains"),
        ("0 I|V think|1 he is here", "tense=past", "is"),
        ("0 nobody|V likes|1 the rain", "negation=affirmative", "nobody"),
        ("0 nobody|V likes|1 the rain", "negation=negative", "nobody"),
        ("0 he|V has|1 no money", "negation=affirmative", "no"),
        ("0 we|T seldom|V sing", "negation=affirmative", "seldom"),
        ("0 cats|O do|N not|V sing", "ARG0=nobody", "nobody"),
        ("0 they|O did|N not|V see|1 anything", "negation=affirmative", "anything"),
        ("0 nobody|V saw|1 anything", "ARG0=cats", "anything"),
        ("0 he|T already|V ate", "negation=negative", "already"),
        ("N never|O have|0 I|V seen|1 it", "negation=affirmative", "never"),
        ("0 she|O has to|V leave", "negation=negative", "has"),
        ("1 it|V isn't|2 red", "V=seem", "isn't"),
        ("0 the dog|V wags|1 its tail", "ARG0=dogs", "its"),
        ("0 the girl|V hurt|1 herself", "ARG0=the boy", "herself"),
        ("1 a whale|V is|2 a mammal", "ARG1=whales", "a mammal"),
        ("1 cats|V are|2 animals", "ARG1=a dog", "animals"),
        ("0 cats|V need|1 water", "ARG0=James", "James"),
        ("0 cats|V need|1 water", "ARG0=growing crops", "growing crops"),
        ("0 birds|ARGM-ADV each|V have|1 a nest", "ARG0=a bird", "each"),
        ("0 she|V left|T yesterday", "tense=future", "yesterday"),
        ("0 they|V put|1 it|2 there", "negation=negative", "put"),
        ("0 they|V cut|1 it", "tense=present", "cut"),
        ("0 they|V cut|1 it", "V=water", "cut"),
        ("1 the book|V lay|2 there", "tense=future", "lay"),
        ("0 he|O 's|V eaten|1 it", "tense=past", "'s"),
        ("1 it|V ain't|2 right", "negation=affirmative", "ain't"),
        ("1 she's|2 happy", "ARG1=they", "she's"),
    ],
)
def test_a_word_that_the_rules_cannot_vouch_for_is_named(notation, change, word):
    assert any(repr(word) in doubt for doubt in goal(notation, change).doubts)


@pytest.mark.parametrize(
    ("notation", "change", "wanted"),
    [
        ("0 a mouse|O eats seeds and|V lives", "ARG0=a rat", "a rat eats seeds and lives"),
        ("0 he|V opened|1 it|O and left", "ARG0=they", "they opened it and left"),
        ("1 it|O was|V baked|O and eaten", "tense=future", "it will be baked and eaten"),
        ("0 plants|V need|1 water and light", "ARG0=moss", "moss needs water and light"),
        ("0 nobody|V likes|1 the rain", "tense=past", "nobody liked the rain"),
        ("0 she|N never|V eats", "negation=affirmative", "she eats"),
        ("0 dogs|N don\xb4t|V bark", "negation=affirmative", "dogs bark"),
        ("0 dogs|N dont|V bark", "ARG0=a cat", "a cat doesnt bark"),
        ("0 The dog|V barks.", "ARG0=dogs", "Dogs bark."),
        ("0 The dog|V barked.", "tense=future", "The dog will bark."),
        ("1 It|V is|N not.", "negation=affirmative", "It is."),
        ("0 the dog|V wags|1 its tail", "ARG0=a wolf", "a wolf wags its tail"),
        ("0 a cat|V sees|1 it", "ARG0=us", "we see it"),
        ("0 cats|V need|1 water", "ARG1=she", "cats need her"),
        ("0 cats|V need|1 water", "V=drinks", "cats drink water"),
        ("0 a cat|V needs|1 water", "ARG0=10 fish", "10 fish need water"),
        ("0 cats|V need|1 water", "ARG0=the sheep", "the sheep need water"),
        ("0 she|O has to|V leave", "V=sang", "she has to sing"),
        ("1 a bat|V is|2 a kind of mammal", "ARG1=bats", "bats are a kind of mammal"),
        ("0 they|V put|1 it|2 there", "tense=future", "they will put it there"),
    ],
)
def test_a_right_sentence_is_not_doubted(notation, change, wanted):
    found = goal(notation, change)
    assert (text_of(found.wanted), found.doubts) == (wanted, [])


def test_no_edit_within_the_grammar_is_doubted():
    rng = random.Random(0)
    for _ in range(300):
        old, new = (
            realize({name: rng.choice(values) for name, values in FACTORS.items()}) for _ in "ab"
        )
        source, donor = (phrases_of(x.text.split(), x.annotations["roles"]) for x in (old, new))
        contents = {role: dict(donor)[role] for role in ("ARG0", "ARG1")}
        attributes = {name: new.annotations[name] for name in BUILT_IN_ATTRIBUTES}
        assert goal_of(source, contents, attributes, {}).doubts == [], (old.text, new.text)
