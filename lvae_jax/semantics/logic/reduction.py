"""Substitution, beta reduction and the renaming of bound variables."""

import itertools
from collections.abc import Collection, Mapping

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.logic.terms import (
    LAMBDA,
    MAX_DEPTH,
    Application,
    Binding,
    Term,
    TooLargeError,
    Variable,
)
from lvae_jax.semantics.logic.types import ENTITY, EVENT, QUANTIFIER, Type

MAX_SIZE = 5_000
"""The most nodes that a reduction may produce. Typed terms always reduce, but some explode."""
_MAX_VISITS = 20 * MAX_SIZE

_LETTERS: dict[Type, str] = {ENTITY: "xyz", EVENT: "e", QUANTIFIER: "O"}


def substitute(term: Term, variable: Variable, value: Term) -> Term:
    """`term` with `value` for the free `variable`. Binders that would capture it are renamed."""
    if variable.type != value.type:
        raise InputError(f"{variable} has type {variable.type}, not {value.type}")
    if variable not in term.free:
        return term
    if isinstance(term, Variable):
        return value
    if isinstance(term, Binding) and term.variable in value.free:
        renamed = _fresh(term.variable.type, {x.name for x in value.free | term.body.free})
        term = Binding(term.binder, renamed, substitute(term.body, term.variable, renamed))
    return term.with_parts([substitute(part, variable, value) for part in term.parts])


def beta_reduce(term: Term) -> Term:
    """The normal form: every `(λx.body)(value)` replaced by `body` with `value` for `x`."""
    visits = itertools.count()

    def reduced(term: Term, depth: int) -> Term:
        if next(visits) > _MAX_VISITS or depth > 2 * MAX_DEPTH:
            raise TooLargeError("a term takes too many steps to reduce")
        term = term.with_parts([reduced(part, depth + 1) for part in term.parts])
        if term.size > MAX_SIZE:
            raise TooLargeError(f"a term grows beyond {MAX_SIZE:,} nodes")
        match term:
            case Application(Binding(binder, variable, body), value) if binder == LAMBDA:
                return reduced(substitute(body, variable, value), depth + 1)
        return term

    return reduced(term, 0)


def tidy(term: Term) -> Term:
    """The same term, its bound variables named from the outside in: x, y, z, x1 and so on."""
    return _renamed(term, {}, frozenset(variable.name for variable in term.free))


def _renamed(term: Term, names: Mapping[Variable, Variable], taken: frozenset[str]) -> Term:
    if isinstance(term, Variable):
        return names.get(term, term)
    if isinstance(term, Binding):
        variable = _fresh(term.variable.type, taken)
        body = _renamed(term.body, {**names, term.variable: variable}, taken | {variable.name})
        return Binding(term.binder, variable, body)
    return term.with_parts([_renamed(part, names, taken) for part in term.parts])


def _fresh(kind: Type, taken: Collection[str]) -> Variable:
    letters = _LETTERS.get(kind, "PQ")
    names = (f"{letter}{number or ''}" for number in itertools.count() for letter in letters)
    return Variable(next(name for name in names if name not in taken), kind)
