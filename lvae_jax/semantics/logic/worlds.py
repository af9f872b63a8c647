"""Finite models, in which a formula is true or false."""

import dataclasses
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.semantics.logic import terms
from lvae_jax.semantics.logic.reduction import beta_reduce
from lvae_jax.semantics.logic.terms import Application, Binding, Constant, Operation, Term, Variable
from lvae_jax.semantics.logic.types import ENTITY, EVENT, TRUTH, Function, Type

Facts = Mapping[str, Collection[Hashable]]
"""What each predicate holds of: single values if it has one place, or else tuples."""


@dataclasses.dataclass(frozen=True)
class World:
    """Entities, events and the facts about them. A name stands for the entity spelt like it.

    ◇ asks whether its formula is true of the facts or of one of the `alternatives`, each of which
    lists only the predicates that differ.
    """

    entities: Collection[Hashable]
    facts: Facts
    events: Collection[Hashable] = ()
    alternatives: Sequence[Facts] = ()

    def satisfies(self, formula: Term) -> bool:
        """The truth value of a formula without free variables."""
        if not isinstance(formula, Term) or formula.type != TRUTH or formula.free:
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
        while isinstance(kind, Function) and not isinstance(kind.argument, Function):
            kind = kind.result
        if kind != TRUTH:
            raise InputError(f"{name} has type {constant.type}, which facts cannot describe")
        if name not in self.facts:
            raise unknown("predicate", name, self.facts)
        if any(isinstance(facts.get(name), str) for facts in (self.facts, *self.alternatives)):
            raise InputError(f"the facts about {name} must be a set or a list, not a string")

    def _domain(self, kind: Type) -> Collection[Hashable]:
        if isinstance(kind, Function):
            raise InputError(f"a world cannot quantify over functions of type {kind}")
        return {ENTITY: self.entities, EVENT: self.events, TRUTH: (False, True)}[kind]

    def _value(self, term: Term, values: Mapping[Variable, Any], facts: Facts) -> Any:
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
    if isinstance(kind, Function):
        return lambda value: _relation(extension, kind.result, (*given, value))
    return given in extension or (len(given) == 1 and given[0] in extension)
