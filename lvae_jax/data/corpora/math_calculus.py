"""Derivatives and checked integrals, in the simplified form of the published targets.

SymPy can search for an integral without end, and a time limit would make the result depend on the
machine. So it is only asked for a small family of integrands, chosen by their structure.
"""

import sympy
from sympy import Expr, Symbol

FUNCTIONS = (sympy.sin, sympy.cos, sympy.exp, sympy.log)

_ELEMENTARY = (sympy.Add, sympy.Mul, sympy.Pow, Symbol, sympy.Rational, *FUNCTIONS)


def derivative(expression: Expr, variable: Symbol) -> Expr | None:
    """None if the result is not elementary."""
    return _simplified(sympy.diff(expression, variable))


def integral(expression: Expr, variable: Symbol) -> Expr | None:
    """None if it is out of reach, has cases or special functions, or fails its check."""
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
    """Around the variable: sums, products, and one function or reciprocal, or a log of a power."""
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
    """At two positive points, where no sum or product of the coordinates meets a pole."""
    symbols = sorted(first.free_symbols | second.free_symbols, key=str)
    for start in (1, 7):
        point = {x: sympy.log(sympy.prime(n)).evalf(30) / 2 for n, x in enumerate(symbols, start)}
        got, wanted = (complex(side.xreplace(point)) for side in (first, second))
        if not abs(got - wanted) <= 1e-9 * (1 + abs(wanted)):
            return False
    return True
