"""Seeded expressions for the mathematics splits that were published without their data.

As in the published files, an expression starts as a variable, and each step either applies a
function to it or joins a new variable on its right.
"""

import dataclasses
import itertools
import operator
import re
import string
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple, TypeVar

import sympy
from sympy import Expr, Symbol

from lvae_jax.data.corpora.math_calculus import FUNCTIONS, derivative, integral
from lvae_jax.data.splits import stable_rank

T = TypeVar("T")
Step = Callable[..., Expr]

VERSION = f"1-sympy-{sympy.__version__}"
"""Names the cached splits. Raise the first number when a seed's problems change."""

LATIN = tuple(letter for letter in string.ascii_letters if letter not in "deiO")
# Not gamma or pi, which some training targets hold, nor omicron, which is printed as `o`.
GREEK = (
    *("alpha", "beta", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda"),
    *("mu", "nu", "xi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
)

_JOINS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow)
_OPERATIONS = (("differentiation", derivative), ("integration", integral))
_MAX_RESULT_CHARACTERS = 140  # about the longest closed form in training
_NAMINGS_PER_SHAPE = 100
_SHAPES_PER_PROBLEM = 20


class Size(NamedTuple):
    variables: int
    functions: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Design:
    sizes: Mapping[Size, int]
    """How often each is drawn."""
    letters: Sequence[str] = LATIN
    as_equation: bool = False
    count: int = 500


_AS_IN_TRAINING = {Size(2, 0): 31, Size(2, 1): 50, Size(3, 0): 19}
DESIGNS = {
    "eval": Design(sizes=_AS_IN_TRAINING),
    "var": Design(sizes=_AS_IN_TRAINING, letters=GREEK),
    "easy": Design(sizes={Size(1, 1): 1}, count=len(LATIN) * len(FUNCTIONS)),
    "eq": Design(sizes=_AS_IN_TRAINING, as_equation=True),
    "len": Design(sizes={Size(4, 0): 1, Size(4, 1): 1, Size(5, 0): 1, Size(5, 1): 1}),
}


class Problem(NamedTuple):
    shown: Expr
    """The expression, or an equation that has it on the right."""
    variable: Symbol
    operation: str
    result: Expr


class _Draws:
    """Choices made by hashing a counter, since `random` may change between Python releases."""

    def __init__(self, seed: str) -> None:
        self._numbers = (stable_rank(f"{seed} {draw}") for draw in itertools.count())

    def choice(self, options: Sequence[T]) -> T:
        return options[next(self._numbers) % len(options)]

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(next(self._numbers) % len(left)) for _ in range(count)]


def generate(split: str, seen: Set[str] = frozenset(), seed: int = 0) -> Iterator[Problem]:
    """Derivatives and integrals in turn, of distinct expressions whose LaTeX is not in `seen`."""
    design, draws, taken = DESIGNS[split], _Draws(f"{split} {seed}"), set(seen)

    def is_free(expression: Expr) -> bool:
        written = latex(expression)
        # EVAL and EQ draw from the same expressions, so a hash gives each its own half.
        is_ours = split not in ("eval", "eq") or stable_rank(written) % 2 == design.as_equation
        return is_ours and written not in taken

    made = 0
    for _ in range(design.count * _SHAPES_PER_PROBLEM):
        # Names are drawn again for the same steps. Training holds most of the short expressions,
        # so drawing new steps as well would favour the long ones.
        steps = _draw_steps(design, draws)
        namings = (_named(steps, design, draws) for _ in range(_NAMINGS_PER_SHAPE))
        if (expression := next(filter(is_free, namings), None)) is None:
            continue
        variable = draws.choice(sorted(expression.free_symbols, key=str))
        operation, solve = _OPERATIONS[made % len(_OPERATIONS)]
        result = solve(expression, variable)
        if result is None or len(latex(result)) > _MAX_RESULT_CHARACTERS:
            continue
        taken.add(latex(expression))
        shown = _equation(expression, design, draws) if design.as_equation else expression
        yield Problem(shown, variable, operation, result)
        made += 1
        if made == design.count:
            return


def latex(expression: Expr) -> str:
    """With plain brackets, as published."""
    return re.sub(r"\\left|\s*\\right", "", sympy.latex(expression))


def tree(expression: Expr) -> str:
    """SymPy's structure without names or values, such as `Add(Symbol, log(Symbol))`."""
    return re.sub(r"(Symbol|Integer)\([^()]*\)", r"\1", sympy.srepr(expression))


def _draw_steps(design: Design, draws: _Draws) -> list[Step]:
    size = draws.choice([size for size, weight in design.sizes.items() for _ in range(weight)])
    steps: list[Step] = [draws.choice(_JOINS) for _ in range(size.variables - 1)]
    steps += [draws.choice(FUNCTIONS) for _ in range(size.functions)]
    return draws.sample(steps, len(steps))


def _named(steps: Sequence[Step], design: Design, draws: _Draws) -> Expr:
    """Each variable occurs once, so none can cancel."""
    names = draws.sample(design.letters, 1 + sum(step in _JOINS for step in steps))
    variables = map(Symbol, names)  # parsing would read E, I, N, Q and S as SymPy's own objects
    expression = next(variables)
    for step in steps:
        expression = step(expression, next(variables)) if step in _JOINS else step(expression)
    return expression


def _equation(expression: Expr, design: Design, draws: _Draws) -> Expr:
    fresh = [x for x in map(Symbol, design.letters) if x not in expression.free_symbols]
    return sympy.Eq(draws.choice(fresh), expression, evaluate=False)
