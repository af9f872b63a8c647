"""The two notations for events, and the way from each to the other.

In both, the first conjunct about an event names it. Davidson's notation gives that conjunct the
core arguments by position, as in `Make(e, bees, honey)`. The later one has a conjunct for each.
"""

from collections.abc import Callable

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.logic.terms import (
    AND,
    EXISTS,
    UNSPECIFIED,
    Binding,
    Constant,
    Operation,
    Term,
    Variable,
    atom,
    bind,
    head_and_arguments,
    operate,
)
from lvae_jax.semantics.logic.types import EVENT

CORE_ROLES = ("Agent", "Theme", "Arg2", "Arg3", "Arg4", "Arg5")
"""PropBank's ARG0 to ARG5. The first two names are approximations."""

_Rewrite = Callable[[Variable, list[Term]], list[Term]]


def to_neo_davidsonian(formula: Term) -> Term:
    """`Make(e, bees, honey)` becomes `Make(e) ∧ Agent(e, bees) ∧ Theme(e, honey)`."""
    return _rewritten(formula, _spread)


def to_davidsonian(formula: Term) -> Term:
    """The inverse. `_` holds the place of a missing argument: `Melt(e, _, ice)`."""
    return _rewritten(formula, _gathered)


def _rewritten(term: Term, rewrite: _Rewrite) -> Term:
    events = []
    while isinstance(term, Binding) and term.binder == EXISTS and term.variable.type == EVENT:
        events.append(term.variable)
        term = term.body
    if not events:
        return term.with_parts([_rewritten(part, rewrite) for part in term.parts])
    is_conjunction = isinstance(term, Operation) and term.operator == AND
    conjuncts = [_rewritten(x, rewrite) for x in (term.parts if is_conjunction else [term])]
    for event in events:
        conjuncts = rewrite(event, conjuncts)
    return bind(EXISTS, events, operate(AND, *conjuncts))


def _about(event: Variable, conjuncts: list[Term]) -> list[tuple[int, str, list[Term]]]:
    """The index, name and further arguments of each conjunct whose first argument is the event."""
    return [
        (index, head.name, arguments[1:])
        for index, (head, arguments) in enumerate(map(head_and_arguments, conjuncts))
        if isinstance(head, Constant) and arguments[:1] == [event]
    ]


def _spread(event: Variable, conjuncts: list[Term]) -> list[Term]:
    about = _about(event, conjuncts)
    if not about:
        return conjuncts
    index, name, arguments = about[0]
    if len(arguments) > len(CORE_ROLES):
        raise InputError(f"{name} has more than {len(CORE_ROLES)} core arguments")
    filled = zip(CORE_ROLES, arguments, strict=False)
    roles = [atom(role, event, value) for role, value in filled if value != UNSPECIFIED]
    return [*conjuncts[:index], atom(name, event), *roles, *conjuncts[index + 1 :]]


def _gathered(event: Variable, conjuncts: list[Term]) -> list[Term]:
    about = _about(event, conjuncts)
    if not about or about[0][2]:
        return conjuncts
    (first, name, _), *others = about
    core: dict[int, Term] = {}
    moved = set()
    for index, role, values in others:
        if role in CORE_ROLES and len(values) == 1 and CORE_ROLES.index(role) not in core:
            core[CORE_ROLES.index(role)] = values[0]
            moved.add(index)
    arguments = [core.get(place, UNSPECIFIED) for place in range(max(core, default=-1) + 1)]
    named = [*conjuncts[:first], atom(name, event, *arguments), *conjuncts[first + 1 :]]
    return [conjunct for index, conjunct in enumerate(named) if index not in moved]
