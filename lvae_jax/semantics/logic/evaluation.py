"""Evaluating lambda terms: substitution, beta reduction, and truth in a finite model."""

import dataclasses
import itertools
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.semantics.logic import terms
from lvae_jax.semantics.logic.terms import (
    ENTITY,
    EVENT,
    LAMBDA,
    MAX_DEPTH,
    QUANTIFIER,
    TRUTH,
    Application,
    Binding,
    Constant,
    FunctionType,
    LambdaTerm,
    Operation,
    TooLargeError,
    Type,
    Variable,
)

MAX_SIZE = 5_000
"""The most nodes that a reduction may produce. Typed terms always reduce, but some explode."""
_MAX_VISITS = 20 * MAX_SIZE

_LETTERS: dict[Type, str] = {ENTITY: "xyz", EVENT: "e", QUANTIFIER: "O"}

Facts = Mapping[str, Collection[Hashable]]
"""What each predicate holds of: single values if it has one place, or else tuples."""


def substitute(term: LambdaTerm, variable: Variable, value: LambdaTerm) -> LambdaTerm:
    """`term` with `value` for the free `variable`. Binders that would capture it are renamed."""
    if variable.type != value.type:
        raise InputError(f"{variable} has type {variable.type}, not {value.type}")
    if variable not in term.free:
        return term
    if isinstance(term, Variable):
        return value
    if isinstance(term, Binding) and term.variable in value.free:
        renamed = _fresh_variable(term.variable.type, {x.name for x in value.free | term.body.free})
        term = Binding(term.binder, renamed, substitute(term.body, term.variable, renamed))
    return term.with_parts([substitute(part, variable, value) for part in term.parts])


def beta_reduce(term: LambdaTerm) -> LambdaTerm:
    """The normal form: every `(λx.body)(value)` replaced by `body` with `value` for `x`."""
    visits = itertools.count()

    def reduced(term: LambdaTerm, depth: int) -> LambdaTerm:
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


def rename_bound_variables(term: LambdaTerm) -> LambdaTerm:
    """The same term, its bound variables named from the outside in: x, y, z, x1 and so on."""
    return _rename(term, {}, frozenset(variable.name for variable in term.free))


def _rename(
    term: LambdaTerm, names: Mapping[Variable, Variable], taken: frozenset[str]
) -> LambdaTerm:
    if isinstance(term, Variable):
        return names.get(term, term)
    if isinstance(term, Binding):
        variable = _fresh_variable(term.variable.type, taken)
        body = _rename(term.body, {**names, term.variable: variable}, taken | {variable.name})
        return Binding(term.binder, variable, body)
    return term.with_parts([_rename(part, names, taken) for part in term.parts])


def _fresh_variable(kind: Type, taken: Collection[str]) -> Variable:
    letters = _LETTERS.get(kind, "PQ")
    names = (f"{letter}{number or ''}" for number in itertools.count() for letter in letters)
    return Variable(next(name for name in names if name not in taken), kind)


@dataclasses.dataclass(frozen=True)
class World:
    """A finite model, in which a formula is true or false.

    Args:
        entities: The individuals. A name in a formula stands for the entity spelt like it.
        facts: For each predicate, the values that it holds of, or tuples if it has several places.
        events: The events that a Davidsonian formula quantifies over.
        alternatives: Other possible facts, each listing only the predicates that differ. ◇ asks
            whether its formula is true of `facts` or of one of these.

    Example:
        ```python
        facts = {"Bee": {"Maya"}, "Honey": {"jar"}, "Make": {("Maya", "jar")}}
        world = lvae.semantics.World({"Maya", "jar"}, facts)
        ```
    """

    entities: Collection[Hashable]
    facts: Facts
    events: Collection[Hashable] = ()
    alternatives: Sequence[Facts] = ()

    def satisfies(self, formula: LambdaTerm) -> bool:
        """Evaluates a formula in this world.

        Args:
            formula: A term of type t without free variables. The world must know its constants.

        Returns:
            Its truth value.

        Example:
            ```python
            [logic] = lvae.annotate("logic", "every bee makes honey")
            print(world.satisfies(logic.montague))
            ```
        """
        if not isinstance(formula, LambdaTerm) or formula.type != TRUTH or formula.free:
            raise InputError("only a term of type t without free variables has a truth value")
        for term in formula.subterms():  # first, so that no short cut hides a misspelt name
            if isinstance(term, Constant):
                self._check(term)
        # With first-order constants alone, reduction leaves no λ to evaluate.
        return self._value(beta_reduce(formula), {}, self.facts)

    def _check(self, constant: Constant) -> None:
        name, kind = constant.name, constant.type
        if kind in (ENTITY, EVENT):
            if name != terms.UNSPECIFIED.name and name not in self._domain(kind):
                raise InputError(
                    f"the world has no {'event' if kind == EVENT else 'entity'} {name!r}"
                )
            return
        while isinstance(kind, FunctionType) and not isinstance(kind.argument, FunctionType):
            kind = kind.result
        if kind != TRUTH:
            raise InputError(f"{name} has type {constant.type}, which facts cannot describe")
        if name not in self.facts:
            raise unknown("predicate", name, self.facts)
        if any(isinstance(facts.get(name), str) for facts in (self.facts, *self.alternatives)):
            raise InputError(f"the facts about {name} must be a set or a list, not a string")

    def _domain(self, kind: Type) -> Collection[Hashable]:
        if isinstance(kind, FunctionType):
            raise InputError(f"a world cannot quantify over functions of type {kind}")
        return {ENTITY: self.entities, EVENT: self.events, TRUTH: (False, True)}[kind]

    def _value(self, term: LambdaTerm, values: Mapping[Variable, Any], facts: Facts) -> Any:
        match term:
            case Variable():
                return values[term]
            case Constant(name, kind):
                return name if kind in (ENTITY, EVENT) else _relation(facts[name], kind, ())
            case Application(function, argument):
                return self._value(function, values, facts)(self._value(argument, values, facts))
            case Binding(binder, variable, body):
                quantify = any if binder == terms.EXISTS else all
                cases = ({**values, variable: value} for value in self._domain(variable.type))
                return quantify(self._value(body, case, facts) for case in cases)
            case Operation(terms.POSSIBLY, (body,)):
                changes = ({}, *self.alternatives)
                return any(self._value(body, values, {**self.facts, **x}) for x in changes)
        assert isinstance(term, Operation)
        operands = (self._value(operand, values, facts) for operand in term.operands)
        match term.operator:
            case terms.AND:
                return all(operands)
            case terms.OR:
                return any(operands)
            case terms.NOT:
                return not next(operands)
            case terms.IMPLIES:
                return not next(operands) or next(operands)
        return next(operands) == next(operands)


def _relation(extension: Collection[Hashable], kind: Type, given: tuple[Hashable, ...]) -> Any:
    """A predicate that takes its arguments one at a time."""
    if isinstance(kind, FunctionType):
        return lambda value: _relation(extension, kind.result, (*given, value))
    return given in extension or (len(given) == 1 and given[0] in extension)
