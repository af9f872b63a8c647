import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.sem import logic as nltk_logic

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.logic.evaluation import beta_reduce, rename_bound_variables, substitute
from lvae_jax.semantics.logic.terms import (
    AND,
    ENTITY,
    EQUALS,
    EXISTS,
    FOR_ALL,
    IMPLIES,
    LAMBDA,
    MAX_DEPTH,
    NOT,
    OR,
    POSSIBLY,
    PROPERTY,
    QUANTIFIER,
    TRUTH,
    Application,
    Binding,
    Constant,
    FunctionType,
    LambdaTerm,
    Operation,
    TooLargeError,
    Variable,
    atom,
    bind,
    operate,
)

x, y, z = (Variable(name, ENTITY) for name in "xyz")
P, Q = Variable("P", PROPERTY), Variable("Q", PROPERTY)
RAIN = Constant("Rain", TRUTH)
VARIABLES = {ENTITY: [x, y, z], PROPERTY: [P, Q]}  # few, so that names clash often


def alpha_equivalent(first, second):
    return rename_bound_variables(first) == rename_bound_variables(second)


def random_term(rng, kind, depth):
    if depth > 0 and rng.random() < 0.5:
        variable = rng.choice([x, y, z, P, Q])
        function = Binding(LAMBDA, variable, random_term(rng, kind, depth - 1))
        return function(random_term(rng, variable.type, depth - 1))
    if kind == ENTITY or (kind == PROPERTY and depth <= 0):
        return rng.choice(VARIABLES[kind])
    if isinstance(kind, FunctionType):
        variable = rng.choice(VARIABLES[kind.argument])
        return Binding(LAMBDA, variable, random_term(rng, kind.result, depth - 1))
    if depth <= 0:
        return atom("See", *rng.choices([x, y, z], k=2))
    first, second = (random_term(rng, TRUTH, depth - 1) for _ in range(2))
    quantified = Binding(rng.choice([EXISTS, FOR_ALL]), rng.choice([x, y, z]), first)
    applied = rng.choice([P, Q])(rng.choice([x, y, z]))
    return rng.choice([quantified, operate(AND, first, second), operate(AND, applied, quantified)])


def in_nltk(term):
    if isinstance(term, Binding):
        kinds = {LAMBDA: "Lambda", EXISTS: "Exists", FOR_ALL: "All"}
        binding = getattr(nltk_logic, kinds[term.binder] + "Expression")
        return binding(nltk_logic.Variable(term.variable.name), in_nltk(term.body))
    if term.parts:
        applies = isinstance(term, Application)
        kind = nltk_logic.ApplicationExpression if applies else nltk_logic.AndExpression
        return kind(*map(in_nltk, term.parts))
    return nltk_logic.VariableExpression(nltk_logic.Variable(term.name))


@settings(max_examples=80)
@given(st.integers(), st.sampled_from([TRUTH, PROPERTY, QUANTIFIER]))
def test_reduction_keeps_the_type_and_agrees_with_nltk(seed, kind):
    term = random_term(random.Random(seed), kind, 4)
    reduced = beta_reduce(term)
    assert reduced.type == term.type == kind
    assert reduced.free <= term.free
    assert in_nltk(reduced) == in_nltk(term).simplify()  # NLTK compares up to bound names
    assert in_nltk(rename_bound_variables(term)) == in_nltk(term)
    assert LambdaTerm.from_json(json.loads(json.dumps(term.to_json()))) == term


def test_substitution_does_not_capture():
    sees_someone = bind(LAMBDA, [x], bind(EXISTS, [y], atom("See", x, y)))
    assert alpha_equivalent(beta_reduce(sees_someone(y)), bind(EXISTS, [z], atom("See", y, z)))
    assert substitute(sees_someone, x, z) == sees_someone


def test_alpha_equivalence_tells_bound_from_free():
    assert alpha_equivalent(bind(LAMBDA, [x], P(x)), bind(LAMBDA, [y], P(y)))
    assert not alpha_equivalent(bind(LAMBDA, [x], P(y)), bind(LAMBDA, [y], P(y)))
    assert not alpha_equivalent(bind(LAMBDA, [x, y], P(x)), bind(LAMBDA, [y, x], P(x)))


@pytest.mark.parametrize(
    ("term", "text"),
    [
        (bind(LAMBDA, [P, x], operate(AND, P(x), atom("Red", x))), "λP.λx.(P(x) ∧ Red(x))"),
        (bind(FOR_ALL, [x], operate(IMPLIES, P(x), operate(POSSIBLY, Q(x)))), "∀x(P(x) → ◇Q(x))"),
        (operate(NOT, operate(EQUALS, x, y)), "¬(x = y)"),
        (operate(AND, operate(OR, RAIN, RAIN), RAIN), f"(Rain {OR} Rain) ∧ Rain"),
        (operate(IMPLIES, operate(IMPLIES, RAIN, RAIN), RAIN), "(Rain → Rain) → Rain"),
        (bind(LAMBDA, [x], P(x))(y), "(λx.P(x))(y)"),
        (atom("See", Constant("x", ENTITY), Constant("a, b", ENTITY)), 'See("x", "a, b")'),
    ],
)
def test_terms_print_without_ambiguity(term, text):
    assert str(term) == text


@pytest.mark.parametrize(
    "build",
    [
        lambda: P(RAIN),
        lambda: x(y),
        lambda: bind(EXISTS, [x], y),
        lambda: operate(AND, RAIN, x),
        lambda: operate(EQUALS, P, Q),
        lambda: operate(NOT, RAIN, RAIN),
        lambda: Operation(AND, ()),
        lambda: substitute(P(x), x, RAIN),
    ],
)
def test_ill_typed_terms_cannot_be_built(build):
    with pytest.raises(InputError):
        build()


@pytest.mark.parametrize(
    "value",
    [
        None,
        [],
        ["constant", "a", "<e,>"],
        ["constant", "a", "<" * 5000 + "e" + ",t>" * 5000],
        ["apply", ["constant", "a", "e"], ["constant", "b", "e"]],
        [LAMBDA, ["constant", "a", "e"], ["constant", "b", "t"]],
        [AND],
    ],
)
def test_malformed_json_is_refused(value):
    with pytest.raises(InputError):
        LambdaTerm.from_json(value)


def test_everything_works_at_the_nesting_limit_and_nothing_passes_it():
    term = RAIN
    for _ in range(MAX_DEPTH - 1):
        term = operate(NOT, term)
    assert LambdaTerm.from_json(term.to_json()) == rename_bound_variables(beta_reduce(term)) == term
    assert str(term).count(NOT) == term._repr_svg_().count(NOT) == MAX_DEPTH - 1
    value = term.to_json()
    for _ in range(5000):
        value = [NOT, value]
    for build in (lambda: operate(NOT, term), lambda: LambdaTerm.from_json(value)):
        with pytest.raises(TooLargeError):
            build()


def test_a_reduction_that_explodes_is_stopped():
    claim, term = Variable("p", TRUTH), RAIN
    for _ in range(40):
        term = bind(LAMBDA, [claim], operate(AND, claim, claim))(term)
    with pytest.raises(TooLargeError):
        beta_reduce(term)
