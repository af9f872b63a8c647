import random

import nltk.sem
import pytest

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.logic import terms
from lvae_jax.semantics.logic.evaluation import World
from lvae_jax.semantics.logic.terms import (
    ENTITY,
    PROPERTY,
    TRUTH,
    Constant,
    Variable,
    atom,
    bind,
    operate,
)

x, P = Variable("x", ENTITY), Variable("P", PROPERTY)
ANN = Constant("Ann", ENTITY)
CONNECTIVES = {terms.AND: "&", terms.OR: "|", terms.IMPLIES: "->", terms.IFF: "<->"}


def random_formula(rng, names):
    """One formula in our notation and in NLTK's."""
    choice = rng.random() if names else 0
    if choice < 0.3 and len(names) < 3:
        name = "xyz"[len(names)]
        binder, word = rng.choice([(terms.EXISTS, "exists"), (terms.FOR_ALL, "all")])
        body, text = random_formula(rng, names + name)
        return bind(binder, [Variable(name, ENTITY)], body), f"({word} {name}.{text})"
    if choice < 0.4:
        body, text = random_formula(rng, names)
        return operate(terms.NOT, body), f"(-{text})"
    if choice < 0.6:
        operator, sign = rng.choice(list(CONNECTIVES.items()))
        (left, first), (right, second) = random_formula(rng, names), random_formula(rng, names)
        return operate(operator, left, right), f"({first} {sign} {second})"
    a, b = (Variable(name, ENTITY) for name in rng.choices(names, k=2))
    return rng.choice(
        [
            (atom("Fly", a), f"Fly({a})"),
            (atom("See", a, b), f"See({a}, {b})"),
            (operate(terms.EQUALS, a, b), f"({a} = {b})"),
        ]
    )


def test_truth_values_agree_with_nltk():
    rng, answers = random.Random(0), []
    for _ in range(150):
        pairs = [(a, b) for a in "abc" for b in "abc"]
        facts = {"Fly": set(rng.sample("abc", 2)), "See": set(rng.sample(pairs, 4))}
        theirs = nltk.sem.Model(set("abc"), nltk.sem.Valuation(facts.items()))
        formula, text = random_formula(rng, "")
        answers.append(World(set("abc"), facts).satisfies(formula))
        assert answers[-1] is theirs.evaluate(text, nltk.sem.Assignment(set("abc"))), text
    assert 40 < sum(answers) < 110


def test_what_is_possible_holds_in_one_alternative_as_a_whole():
    world = World(
        {"Ann"}, {"Fly": [], "Swim": []}, alternatives=[{"Fly": ["Ann"]}, {"Swim": ["Ann"]}]
    )
    flies, swims = atom("Fly", ANN), atom("Swim", ANN)
    assert not world.satisfies(flies)
    assert world.satisfies(operate(terms.POSSIBLY, flies))
    assert not world.satisfies(operate(terms.POSSIBLY, operate(terms.AND, flies, swims)))
    can = bind(terms.LAMBDA, [P], operate(terms.POSSIBLY, P(ANN)))
    assert world.satisfies(can(Constant("Fly", PROPERTY)))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (atom("Fly", x), "without free variables"),
        (ANN, "of type t"),
        (None, "of type t"),
        (atom("Flies", ANN), "unknown predicate 'Flies'"),
        (atom("Fly", Constant("Bo", ENTITY)), "no entity 'Bo'"),
        (atom("Swim", ANN), "not a string"),
        (bind(terms.EXISTS, [P], P(ANN)), "cannot quantify over functions"),
        (atom("Fly", Constant("Fly", PROPERTY)), "facts cannot describe"),
        (Constant("Rain", TRUTH), "unknown predicate"),
    ],
)
def test_what_has_no_truth_value_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        World({"Ann"}, {"Fly": {"Ann"}, "Swim": "Ann"}).satisfies(formula)
