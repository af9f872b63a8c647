"""Operator trees of mathematics, with SymPy's labels and without names or values.

A product's factors are sorted, so that a tree does not depend on how its variables are named.
"""

import re
from collections.abc import Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.trees import MAX_DEPTH, Tree

MAX_NESTING = 50

_SYMBOL, _INTEGER = Tree("Symbol", ()), Tree("Integer", ())
_FUNCTIONS = {rf"\{x}": x for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "log", "exp")}
_FUNCTIONS[r"\ln"] = "log"
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_ENDS_A_TERM = {"+", "-", "=", "", *_CLOSERS.values()}
_SURROUNDING_TEXT = re.compile(
    r"^(performing \w+ for|the result is) | where the variable is .*", re.S
)
_IGNORED = re.compile(r"\\(left|right)\b|\\[,;! ]|\$|_\{[^{}]*\}|_\w")
_LATEX = re.compile(r"\\[A-Za-z]+|\d+(?:\.\d+)?|\S")


def read_operators(text: str) -> Tree:
    """Reads `log(Add(Symbol, Symbol))`."""
    stack: list[tuple[str, list[Tree]]] = [("", [])]
    wants_name = True
    for found in re.finditer(r"(\w+)(\s*\()?|\S", text):
        if wants_name and found[2] and len(stack) < MAX_DEPTH:
            stack.append((found[1], []))
        elif wants_name and found[1] and not found[2]:
            stack[-1][1].append(Tree(found[1], ()))
            wants_name = False
        elif not wants_name and len(stack) > 1 and found[0] in ",)":
            if not (wants_name := found[0] == ","):
                closed = _node(*stack.pop())
                stack[-1][1].append(closed)
        else:
            cause = f"nested more than {MAX_DEPTH} deep" if wants_name and found[2] else None
            cause = cause or f"unexpected {found[0][:20]!r}"
            raise InputError(f"expression tree, character {found.start() + 1}: {cause}")
    if wants_name or len(stack) > 1:
        raise InputError("expression tree: ends too soon")
    return stack[0][1][0]


def parse_latex(text: str) -> Tree:
    """The operator tree of sums, products, fractions, powers, roots, functions and one equation."""
    parser = _LatexParser(_LATEX.findall(_IGNORED.sub(" ", _SURROUNDING_TEXT.sub("", text))))
    tree = parser.sum()
    if parser.accept("="):
        tree = Tree("Equality", (tree, parser.sum()))
    parser.expect("")
    return tree


def _node(label: str, children: Sequence[Tree]) -> Tree:
    return Tree(label, tuple(sorted(children, key=str) if label == "Mul" else children))


def _flatten(label: str, parts: Sequence[Tree]) -> Tree:
    flat = [x for part in parts for x in (part.branches if part.label == label else [part])]
    return flat[0] if len(flat) == 1 else _node(label, flat)


def _product(factors: Sequence[Tree]) -> Tree:
    """Whole numbers multiply out."""
    flat = [x for part in factors for x in (part.branches if part.label == "Mul" else [part])]
    return _flatten("Mul", [x for x in flat if x != _INTEGER] + [_INTEGER] * (_INTEGER in flat))


def _reciprocals(tree: Tree) -> list[Tree]:
    return [Tree("Pow", (x, _INTEGER)) for x in (tree.branches if tree.label == "Mul" else [tree])]


class _LatexParser:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens, self._depth = ["", *reversed(tokens)], 0

    def accept(self, *tokens: str) -> bool:
        if found := self._tokens[-1] in tokens:
            self._tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self._unexpected()

    def sum(self) -> Tree:
        terms = [self._term()]
        while self._tokens[-1] in ("+", "-"):
            terms.append(self._term())
        return _flatten("Add", terms)

    def _term(self) -> Tree:
        self.accept("+")
        factors = [_INTEGER] * self.accept("-") + [self._power(self._atom())]
        while self._tokens[-1] not in _ENDS_A_TERM:
            divides = self.accept("/")
            self.accept("*", r"\cdot", r"\times")
            factor = self._power(self._atom())
            factors += _reciprocals(factor) if divides else [factor]
        return _product(factors)

    def _power(self, base: Tree) -> Tree:
        return Tree("Pow", (base, self._atom())) if self.accept("^") else base

    def _atom(self) -> Tree:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"formula: nested more than {MAX_NESTING} deep")
        tree = self._read_atom()
        self._depth -= 1
        return tree

    def _read_atom(self) -> Tree:
        token = self._tokens[-1]
        if not (token in _CLOSERS or token.lstrip("\\")[:1].isalnum()):
            raise self._unexpected()
        self._tokens.pop()
        if token in _CLOSERS:
            inside = self.sum()
            self.expect(_CLOSERS[token])
            return inside
        if token in _FUNCTIONS:
            power = self._atom() if self.accept("^") else None
            value = Tree(_FUNCTIONS[token], (self._atom(),))
            return Tree("Pow", (value, power)) if power else value
        if token == r"\frac":
            is_one = self._tokens[-3:] == ["}", "1", "{"]
            above, below = self._atom(), self._atom()
            return _product([above] * (not is_one) + _reciprocals(below))
        if token == r"\sqrt":
            return Tree("Pow", (self._atom(), Tree("Rational", ())))
        if token == "e" and self.accept("^"):
            return Tree("exp", (self._atom(),))
        return _INTEGER if token[0].isdigit() else _SYMBOL

    def _unexpected(self) -> InputError:
        token = self._tokens[-1]
        return InputError(f"formula: unexpected {token!r}" if token else "formula: ends too soon")
