"""Typed lambda terms. Each checks its type when it is built, so none is ever ill-typed."""

import abc
import dataclasses
import functools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.drawing import Node, tree_svg
from lvae_jax.semantics.words import normalize_punctuation

_MAX_FUNCTIONS = 100  # in a written type, which bounds the recursion that reads it

MAX_DEPTH = 100

LAMBDA, EXISTS, FOR_ALL = BINDERS = ("λ", "∃", "∀")
NOT, POSSIBLY = _PREFIXES = ("¬", "◇")
AND, OR = _CHAINS = ("∧", "\N{LOGICAL OR}")
IMPLIES, IFF, EQUALS = _INFIXES = ("→", "↔", "=")

# Any other name is printed in quotes, so that it passes for neither syntax nor a variable.
_PLAIN_NAME = re.compile(r"(?![exyzPQO]\d*\Z|λ)\w[\w'-]*")


@dataclasses.dataclass(frozen=True)
class BasicType:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True)
class FunctionType:
    argument: "Type"
    result: "Type"

    def __str__(self) -> str:
        return f"<{self.argument},{self.result}>"


Type = BasicType | FunctionType

ENTITY, TRUTH, EVENT = BasicType("e"), BasicType("t"), BasicType("v")
PROPERTY = FunctionType(ENTITY, TRUTH)
QUANTIFIER = FunctionType(PROPERTY, TRUTH)
_BASIC = {basic.name: basic for basic in (ENTITY, TRUTH, EVENT)}


@functools.lru_cache(maxsize=256)
def read_type(text: str) -> Type:
    """The inverse of `str`: `e`, `t`, `v` or `<argument,result>`."""
    if text in _BASIC:
        return _BASIC[text]
    if text.startswith("<") and text.endswith(">") and text.count("<") <= _MAX_FUNCTIONS:
        nesting = 0
        for index, character in enumerate(text):
            nesting += (character == "<") - (character == ">")
            if character == "," and nesting == 1:
                return FunctionType(read_type(text[1:index]), read_type(text[index + 1 : -1]))
    raise InputError(f"{text[:40]!r} is not a type; expected e, t, v or <argument,result>")


class TooLargeError(InputError):
    """A term is, or would become, too large to work with."""


class LambdaTerm(abc.ABC):
    """A typed lambda term: a variable, constant, application, binding or operation.

    It is exported as `lvae.semantics.Term`. Terms are immutable, and `str` gives the formula.

    Example:
        ```python
        [logic] = lvae.annotate("logic", "every bee makes honey")
        term = logic.montague
        print(term, term.type, term.free)
        ```
    """

    type: Type
    depth: int = 1
    size: int = 1
    """The nodes in the term."""
    free: frozenset["Variable"] = frozenset()
    """The variables that nothing in the term binds."""

    @property
    def parts(self) -> tuple["LambdaTerm", ...]:
        """The terms directly inside this one; none for a variable or a constant."""
        return ()

    def with_parts(self, parts: Sequence["LambdaTerm"]) -> "LambdaTerm":
        """Builds the same kind of term over other parts.

        Args:
            parts: A replacement for each of `self.parts`.

        Returns:
            The new term, whose type has been checked.

        Example:
            ```python
            assert term.with_parts(term.parts) == term
            ```
        """
        return self

    def subterms(self) -> Iterator["LambdaTerm"]:
        """Walks the term in pre-order.

        Returns:
            Every node, this one first and parents before their parts.

        Example:
            ```python
            print([str(x) for x in term.subterms() if not x.parts])
            ```
        """
        stack = [self]
        while stack:
            yield (term := stack.pop())
            stack.extend(reversed(term.parts))

    def __call__(self, *arguments: "LambdaTerm") -> "LambdaTerm":
        """Applies a function to its arguments, one at a time, without reducing the result.

        Args:
            *arguments: Terms of the types that the function takes.

        Returns:
            The application.

        Example:
            ```python
            rains = lvae.semantics.Term.from_json(["constant", "Rain", "<v,t>"])
            print(rains(lvae.semantics.Term.from_json(["variable", "e", "v"])))  # Rain(e)
            ```
        """
        return functools.reduce(Application, arguments, self)

    @abc.abstractmethod
    def to_json(self) -> list[Any]:
        """Writes the term as a JSON value.

        Returns:
            Nested lists, each led by its kind: `["¬", ["constant", "Rain", "t"]]`.

        Example:
            ```python
            json.dumps(term.to_json())
            ```
        """

    @staticmethod
    def from_json(value: Any) -> "LambdaTerm":
        """Reads what `to_json` wrote.

        Args:
            value: Nested lists, each led by its kind.

        Returns:
            The term, whose type has been checked.

        Example:
            ```python
            term = lvae.semantics.Term.from_json(["¬", ["constant", "Rain", "t"]])
            ```
        """
        return _term_from_json(value, MAX_DEPTH)

    def _repr_svg_(self) -> str:
        return tree_svg(_node(self))

    def _set_type_and_size(self, kind: Type, bound: Iterable["Variable"] = ()) -> None:
        depth = 1 + max(part.depth for part in self.parts)
        if depth > MAX_DEPTH:
            raise TooLargeError(f"a term is nested more than {MAX_DEPTH} deep")
        free = LambdaTerm.free.union(*(part.free for part in self.parts)).difference(bound)
        size = 1 + sum(part.size for part in self.parts)
        vars(self).update(type=kind, depth=depth, size=size, free=free)


@dataclasses.dataclass(frozen=True)
class Variable(LambdaTerm):
    name: str
    type: Type

    @property
    def free(self) -> frozenset["Variable"]:  # type: ignore[override]
        return frozenset([self])

    def to_json(self) -> list[Any]:
        return ["variable", self.name, str(self.type)]

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True)
class Constant(LambdaTerm):
    name: str
    type: Type

    def to_json(self) -> list[Any]:
        return ["constant", self.name, str(self.type)]

    def __str__(self) -> str:
        plain = _PLAIN_NAME.fullmatch(self.name)
        return self.name if plain else json.dumps(self.name, ensure_ascii=False)


@dataclasses.dataclass(frozen=True)
class Application(LambdaTerm):
    """Takes one argument: `Eat(x, y)` is `Eat` applied to `x`, and the result to `y`."""

    function: LambdaTerm
    argument: LambdaTerm

    def __post_init__(self) -> None:
        kind, given = self.function.type, self.argument.type
        if not isinstance(kind, FunctionType) or kind.argument != given:
            raise InputError(f"a term of type {kind} cannot apply to one of type {given}")
        self._set_type_and_size(kind.result)

    @property
    def parts(self) -> tuple[LambdaTerm, ...]:
        return self.function, self.argument

    def with_parts(self, parts: Sequence[LambdaTerm]) -> LambdaTerm:
        return Application(*parts)

    def to_json(self) -> list[Any]:
        return ["apply", self.function.to_json(), self.argument.to_json()]

    def __str__(self) -> str:
        head, arguments = head_and_arguments(self)
        return f"{_parenthesize(head)}({', '.join([str(argument) for argument in arguments])})"


@dataclasses.dataclass(frozen=True)
class Binding(LambdaTerm):
    """λ, ∃ or ∀ over one variable."""

    binder: str
    variable: Variable
    body: LambdaTerm

    def __post_init__(self) -> None:
        if self.binder not in BINDERS or not isinstance(self.variable, Variable):
            raise InputError(f"a binding needs one of {' '.join(BINDERS)} and a variable")
        if self.binder != LAMBDA and self.body.type != TRUTH:
            raise InputError(f"{self.binder} needs a body of type t, not {self.body.type}")
        kind = FunctionType(self.variable.type, self.body.type) if self.binder == LAMBDA else TRUTH
        self._set_type_and_size(kind, bound=[self.variable])

    @property
    def parts(self) -> tuple[LambdaTerm, ...]:
        return (self.body,)

    def with_parts(self, parts: Sequence[LambdaTerm]) -> LambdaTerm:
        return Binding(self.binder, self.variable, *parts)

    def to_json(self) -> list[Any]:
        return [self.binder, self.variable.to_json(), self.body.to_json()]

    def __str__(self) -> str:
        chained = isinstance(self.body, Binding)
        if self.binder == LAMBDA:
            return f"λ{self.variable}.{self.body if chained else _parenthesize(self.body)}"
        return f"{self.binder}{self.variable}" + (str(self.body) if chained else f"({self.body})")


@dataclasses.dataclass(frozen=True)
class Operation(LambdaTerm):
    """Negation, possibility, a connective, or the identity of two entities or events."""

    operator: str
    operands: tuple[LambdaTerm, ...]

    def __post_init__(self) -> None:
        count, kinds = len(self.operands), [operand.type for operand in self.operands]
        fitting = {0: (), 1: _PREFIXES, 2: _CHAINS + _INFIXES}.get(count, _CHAINS)
        if self.operator not in fitting:
            raise InputError(f"{self.operator[:20]!r} is not an operator on {count} terms")
        compares = self.operator == EQUALS and isinstance(kinds[0], BasicType)
        if set(kinds) != {kinds[0] if compares else TRUTH}:
            written = " and ".join(dict.fromkeys(map(str, kinds)))
            raise InputError(f"{self.operator} cannot take terms of type {written}")
        self._set_type_and_size(TRUTH)

    @property
    def parts(self) -> tuple[LambdaTerm, ...]:
        return self.operands

    def with_parts(self, parts: Sequence[LambdaTerm]) -> LambdaTerm:
        return Operation(self.operator, tuple(parts))

    def to_json(self) -> list[Any]:
        return [self.operator, *[operand.to_json() for operand in self.operands]]

    def __str__(self) -> str:
        if self.operator in _PREFIXES:
            return self.operator + _parenthesize(self.operands[0])
        return f" {self.operator} ".join([_parenthesize(x, self.operator) for x in self.operands])


UNSPECIFIED = Constant("_", ENTITY)
"""Holds the place of an argument that a sentence leaves out."""


def operate(operator: str, *operands: LambdaTerm) -> LambdaTerm:
    """An operation. A conjunction or disjunction of one term is that term."""
    return (
        operands[0] if operator in _CHAINS and len(operands) == 1 else Operation(operator, operands)
    )


def bind(binder: str, variables: Sequence[Variable], body: LambdaTerm) -> LambdaTerm:
    for variable in reversed(variables):
        body = Binding(binder, variable, body)
    return body


def atom(name: str, *arguments: LambdaTerm) -> LambdaTerm:
    """`Name(a, b)`, with whichever type of predicate the arguments call for."""
    kind: Type = TRUTH
    for argument in reversed(arguments):
        kind = FunctionType(argument.type, kind)
    return Constant(name, kind)(*arguments)


def head_and_arguments(term: LambdaTerm) -> tuple[LambdaTerm, list[LambdaTerm]]:
    """`Eat(x, y)` as `Eat` and `[x, y]`."""
    arguments = []
    while isinstance(term, Application):
        arguments.append(term.argument)
        term = term.function
    return term, arguments[::-1]


def _parenthesize(term: LambdaTerm, within: str = "") -> str:
    """In brackets if it would otherwise run into its neighbours."""
    if isinstance(term, Operation):
        chained = term.operator == within and within in _CHAINS
        identity = term.operator == EQUALS and within not in ("", EQUALS)
        loose = not (term.operator in _PREFIXES or chained or identity)
    else:
        loose = isinstance(term, Binding) and term.binder == LAMBDA
    return f"({term})" if loose else str(term)


def _node(term: LambdaTerm) -> Node:
    head, arguments = head_and_arguments(term)
    if isinstance(term, Binding):
        label, below = f"{term.binder}{term.variable}", term.parts
    elif isinstance(term, Operation):
        label, below = term.operator, term.parts
    elif any(part.parts for part in arguments):
        label, below = _parenthesize(head), tuple(arguments)
    else:
        label, below = str(term), ()
    return Node(label, tuple([_node(part) for part in below]))


def _term_from_json(value: Any, depth_left: int) -> LambdaTerm:
    if not depth_left:
        raise TooLargeError(f"a term is nested more than {MAX_DEPTH} deep")
    match value:
        case ["variable" | "constant" as kind, str(name), str(written)]:
            return (Variable if kind == "variable" else Constant)(name, read_type(written))
        case ["apply", function, argument]:
            return Application(
                _term_from_json(function, depth_left - 1), _term_from_json(argument, depth_left - 1)
            )
        case [str(binder), ["variable", str(name), str(written)], body] if binder in BINDERS:
            return Binding(
                binder, Variable(name, read_type(written)), _term_from_json(body, depth_left - 1)
            )
        case [str(operator), *operands] if operator in _PREFIXES + _CHAINS + _INFIXES:
            return Operation(
                operator, tuple([_term_from_json(operand, depth_left - 1) for operand in operands])
            )
    raise InputError("not a term: expected a variable, constant, application, binding or operation")


def predicate_name(words: Iterable[str]) -> str:
    """`pick up` is PickUp."""
    return "".join(word[:1].upper() + word[1:] for word in words)


def entity(words: Sequence[str]) -> Constant:
    """`the old hive ,` is the_old_hive."""
    words = list(map(normalize_punctuation, words))
    kept = [
        word
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
        if word.strip(".,;:!?\"'`-()[]_") or _is_part_of_number(before, word, after)
    ]
    name = "_".join(kept or words)
    return Constant("underscore" if name == UNSPECIFIED.name else name, ENTITY)


def _is_part_of_number(before: str, mark: str, after: str) -> bool:
    """As in "- 5", "5 - 10" and "3 : 2"."""
    precedes_number = bool(re.match(r"[-.$£€¥]*\d|[$£€¥]$", after))
    return precedes_number and (mark == "-" or (before[-1:].isdigit() and mark in (":", "--")))
