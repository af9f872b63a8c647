"""The meanings of words, as lambda terms."""

from collections.abc import Sequence

from lvae_jax.semantics.logic.terms import (
    AND,
    EQUALS,
    EXISTS,
    FOR_ALL,
    IFF,
    IMPLIES,
    LAMBDA,
    NOT,
    Term,
    Variable,
    atom,
    bind,
    operate,
)
from lvae_jax.semantics.logic.types import ENTITY, PROPERTY, QUANTIFIER

_X, _Y = Variable("x", ENTITY), Variable("y", ENTITY)
_P, _Q = Variable("P", PROPERTY), Variable("Q", PROPERTY)
_O = Variable("O", QUANTIFIER)

_SOME = bind(EXISTS, [_X], operate(AND, _P(_X), _Q(_X)))
_EVERY = bind(FOR_ALL, [_X], operate(IMPLIES, _P(_X), _Q(_X)))
_ONLY_X = bind(FOR_ALL, [_Y], operate(IFF, _P(_Y), operate(EQUALS, _Y, _X)))

SOME = bind(LAMBDA, [_P, _Q], _SOME)
EVERY = bind(LAMBDA, [_P, _Q], _EVERY)
NO = bind(LAMBDA, [_P, _Q], operate(NOT, _SOME))
THE = bind(LAMBDA, [_P, _Q], bind(EXISTS, [_X], operate(AND, _ONLY_X, _Q(_X))))
"""Russell's: there is exactly one."""
THE_PLURAL = bind(LAMBDA, [_P, _Q], operate(AND, bind(EXISTS, [_X], _P(_X)), _EVERY))
DETERMINERS = {
    **dict.fromkeys(("a", "an", "some"), SOME),
    **dict.fromkeys(("every", "each", "all", "all the"), EVERY),
    "no": NO,
    "the": THE,
}

THING = bind(LAMBDA, [_X], operate(EQUALS, _X, _X))
VACUOUS = bind(LAMBDA, [_P], _P)
"""Of words that carry nothing but tense or grammar: the "is" of "is red", the "do" of "do not"."""
IS_IDENTICAL = bind(LAMBDA, [_O, _X], _O(bind(LAMBDA, [_Y], operate(EQUALS, _X, _Y))))
INTERSECT = bind(LAMBDA, [_Q, _P, _X], operate(AND, _P(_X), _Q(_X)))
"""Turns a property into a modifier of nouns."""

GAP = Variable("g", ENTITY)
"""The missing object of a relative clause."""


def individual(name: Term) -> Term:
    """The properties that one entity has, which is what a proper name means."""
    return bind(LAMBDA, [_P], _P(name))


def modifier(operator: str) -> Term:
    """`not` or `may` as a function on verb phrases."""
    return bind(LAMBDA, [_P, _X], operate(operator, _P(_X)))


def relation(names: Sequence[str], objects: int = 0, connective: str = AND) -> Term:
    """`λO.λx.O(λy.Eat(x, y))`: takes each object's quantifier in turn, and then the subject.

    Several names make one relation, as in "makes and eats".
    """
    quantifiers = [Variable(f"O{index}", QUANTIFIER) for index in range(objects)]
    places = [Variable(f"y{index}", ENTITY) for index in range(objects)]
    body = operate(connective, *(atom(name, _X, *places) for name in names))
    for quantifier, place in zip(reversed(quantifiers), reversed(places), strict=True):
        body = quantifier(bind(LAMBDA, [place], body))
    return bind(LAMBDA, [*quantifiers, _X], body)
