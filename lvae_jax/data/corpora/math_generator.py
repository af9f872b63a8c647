"""Seeded calculus problems for the mathematics splits that were published without their data.

As in the published files, an expression starts as a variable, and each step either applies a
function to it or joins a new variable on its right.

SymPy can search for an integral without end, and a time limit would make the result depend on the
machine. So it is only asked for a small family of integrands, chosen by their structure.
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

from lvae_jax.data.splits import stable_rank

FUNCTIONS = (sympy.sin, sympy.cos, sympy.exp, sympy.log)

_ELEMENTARY = (sympy.Add, sympy.Mul, sympy.Pow, Symbol, sympy.Rational, *FUNCTIONS)

T = TypeVar("T")
_ExpressionStep = Callable[..., Expr]

VERSION = f"1-sympy-{sympy.__version__}"
"""Names the cached splits. Raise the first number when a seed's problems change."""

LATIN = tuple(letter for letter in string.ascii_letters if letter not in "deiO")
# Not gamma or pi, which some training targets hold, nor omicron, which is printed as `o`.
GREEK = (
    *("alpha", "beta", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda"),
    *("mu", "nu", "xi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
)

_JOINS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow)
_MAX_RESULT_CHARACTERS = 140  # about the longest closed form in training
_NAMINGS_PER_SHAPE = 100
_SHAPES_PER_PROBLEM = 20


def derivative(expression: Expr, variable: Symbol) -> Expr | None:
    """The simplified derivative, or None if it is not elementary."""
    return _simplified(sympy.diff(expression, variable))


def integral(expression: Expr, variable: Symbol) -> Expr | None:
    """The simplified integral, or None if it is out of reach, not elementary or fails its check."""
    if expression.count(variable) != 1 or not _is_within_reach(expression, variable):
        return None
    masks: dict[Expr, Symbol] = {}
    integrand = _masked(expression, variable, masks)
    found = sympy.integrate(integrand, variable, heurisch=False, meijerg=False)  # the slow searches
    result = _simplified(found.xreplace({mask: part for part, mask in masks.items()}))
    if result is None or not _agree(sympy.diff(result, variable), expression):
        return None
    return result


def _is_within_reach(expression: Expr, variable: Symbol) -> bool:
    """Whether SymPy integrates it quickly.

    The variable may lie under sums, products, and one function or reciprocal, or a log of a power.
    """
    around = [
        node
        for node in sympy.preorder_traversal(expression)
        if node.has(variable) and not (node.is_Atom or node.is_Add or node.is_Mul)
    ]
    match around:
        case []:
            return True
        case [only]:
            return not only.is_Pow or only.exp == -1
        case [sympy.log() as outer, sympy.Pow() as inner]:
            return variable in inner.args and inner in sympy.Mul.make_args(outer.args[0])
    return False


def _masked(expression: Expr, variable: Symbol, masks: dict[Expr, Symbol]) -> Expr:
    """With a symbol for each compound constant, so that SymPy's work does not grow with those."""
    if expression.is_Atom:
        return expression
    # Divisors stay in view: SymPy knows that 1/a is not zero, and gives no case for it.
    is_reciprocal = expression.is_Pow and expression.exp == -1
    if expression.has(variable) or expression.is_Mul or is_reciprocal:
        return expression.func(*(_masked(part, variable, masks) for part in expression.args))
    return masks.setdefault(expression, Symbol(f"mask{len(masks)}"))


def _simplified(result: Expr) -> Expr | None:
    if not _is_elementary(result):
        return None
    simpler = sympy.simplify(result)
    return simpler if _is_elementary(simpler) else None


def _is_elementary(expression: Expr) -> bool:
    return all(isinstance(node, _ELEMENTARY) for node in sympy.preorder_traversal(expression))


def _agree(first: Expr, second: Expr) -> bool:
    """Whether they are equal at two positive points, chosen so that neither meets a pole."""
    symbols = sorted(first.free_symbols | second.free_symbols, key=str)
    for start in (1, 7):
        point = {x: sympy.log(sympy.prime(n)).evalf(30) / 2 for n, x in enumerate(symbols, start)}
        got, wanted = (complex(side.xreplace(point)) for side in (first, second))
        if not abs(got - wanted) <= 1e-9 * (1 + abs(wanted)):
            return False
    return True


_OPERATIONS = (("differentiation", derivative), ("integration", integral))


class ExpressionSize(NamedTuple):
    variables: int
    functions: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class SplitDesign:
    sizes: Mapping[ExpressionSize, int]
    """How often each is drawn."""
    letters: Sequence[str] = LATIN
    as_equation: bool = False
    count: int = 500


_AS_IN_TRAINING = {ExpressionSize(2, 0): 31, ExpressionSize(2, 1): 50, ExpressionSize(3, 0): 19}
DESIGNS = {
    "eval": SplitDesign(sizes=_AS_IN_TRAINING),
    "var": SplitDesign(sizes=_AS_IN_TRAINING, letters=GREEK),
    "easy": SplitDesign(sizes={ExpressionSize(1, 1): 1}, count=len(LATIN) * len(FUNCTIONS)),
    "eq": SplitDesign(sizes=_AS_IN_TRAINING, as_equation=True),
    "len": SplitDesign(
        sizes={
            ExpressionSize(4, 0): 1,
            ExpressionSize(4, 1): 1,
            ExpressionSize(5, 0): 1,
            ExpressionSize(5, 1): 1,
        }
    ),
}


class CalculusProblem(NamedTuple):
    shown: Expr
    """The expression, or an equation that has it on the right."""
    variable: Symbol
    operation: str
    result: Expr


class _HashRandom:
    """Choices made by hashing a counter, since `random` may change between Python releases."""

    def __init__(self, seed: str) -> None:
        self._numbers = (stable_rank(f"{seed} {draw}") for draw in itertools.count())

    def choice(self, options: Sequence[T]) -> T:
        return options[next(self._numbers) % len(options)]

    def sample(self, options: Sequence[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(next(self._numbers) % len(left)) for _ in range(count)]


def generate(split: str, seen: Set[str] = frozenset(), seed: int = 0) -> Iterator[CalculusProblem]:
    """Derivatives and integrals in turn, of distinct expressions whose LaTeX is not in `seen`."""
    design, draws, taken = DESIGNS[split], _HashRandom(f"{split} {seed}"), set(seen)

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
        namings = (_with_variables(steps, design, draws) for _ in range(_NAMINGS_PER_SHAPE))
        if (expression := next(filter(is_free, namings), None)) is None:
            continue
        variable = draws.choice(sorted(expression.free_symbols, key=str))
        operation, solve = _OPERATIONS[made % len(_OPERATIONS)]
        result = solve(expression, variable)
        if result is None or len(latex(result)) > _MAX_RESULT_CHARACTERS:
            continue
        taken.add(latex(expression))
        shown = _equation(expression, design, draws) if design.as_equation else expression
        yield CalculusProblem(shown, variable, operation, result)
        made += 1
        if made == design.count:
            return


def latex(expression: Expr) -> str:
    """With plain brackets, as published."""
    return re.sub(r"\\left|\s*\\right", "", sympy.latex(expression))


def tree(expression: Expr) -> str:
    """SymPy's structure without names or values, such as `Add(Symbol, log(Symbol))`."""
    return re.sub(r"(Symbol|Integer)\([^()]*\)", r"\1", sympy.srepr(expression))


def _draw_steps(design: SplitDesign, draws: _HashRandom) -> list[_ExpressionStep]:
    size = draws.choice([size for size, weight in design.sizes.items() for _ in range(weight)])
    steps: list[_ExpressionStep] = [draws.choice(_JOINS) for _ in range(size.variables - 1)]
    steps += [draws.choice(FUNCTIONS) for _ in range(size.functions)]
    return draws.sample(steps, len(steps))


def _with_variables(
    steps: Sequence[_ExpressionStep], design: SplitDesign, draws: _HashRandom
) -> Expr:
    """Each variable occurs once, so none can cancel."""
    names = draws.sample(design.letters, 1 + sum(step in _JOINS for step in steps))
    variables = map(Symbol, names)  # parsing would read E, I, N, Q and S as SymPy's own objects
    expression = next(variables)
    for step in steps:
        expression = step(expression, next(variables)) if step in _JOINS else step(expression)
    return expression


def _equation(expression: Expr, design: SplitDesign, draws: _HashRandom) -> Expr:
    fresh = [x for x in map(Symbol, design.letters) if x not in expression.free_symbols]
    return sympy.Eq(draws.choice(fresh), expression, evaluate=False)
