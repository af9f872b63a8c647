"""Phrases of numbers: bounds, ranges, alternatives, money and percentages."""

from collections.abc import Sequence
from decimal import Decimal

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.graph import quoted
from lvae_jax.semantics.amr.numbers import SCALES, SIGNS, value_of
from lvae_jax.semantics.words import word_table

CURRENCIES = word_table(dollar="$ us$", pound="£", euro="€", yen="¥")
BOUNDS = word_table(
    less_than="<", more_than=">", at_most="≤", at_least="≥", about="~ ≈", plus_or_minus="±"
)
DASHES = frozenset(("-", "--", "\N{EN DASH}", "\N{EM DASH}"))
_OPEN_ENDS = word_table(at_least="more over above", at_most="less fewer under below")
_WITH_UNIT = ("percentage-entity", "monetary-quantity")
_MOST_WORDS = 24


def amount_of(words: Sequence[str]) -> Concept | None:
    """None unless a rule accounts for every word. The words are in lower case."""
    if not 0 < len(words) <= _MOST_WORDS:
        return None
    if (value := value_of(*words)) is not None:
        return Concept(value, is_constant=True)
    return _pair(words) or _with_unit(words) or _bounded(words)


def as_written(words: Sequence[str]) -> Concept:
    """For numbers that no rule reads, such as "3 x 10 ^ 8", so that none of it is lost."""
    return Concept(quoted(" ".join(words)), is_constant=True)


def in_unit(amount: Concept, symbol: str) -> Concept | None:
    """None if the symbol is neither a currency's nor a per cent sign. "-$" negates the amount."""
    if symbol != "%" and symbol.removeprefix("-") not in CURRENCIES:
        return None
    if any(edge.target.name in _WITH_UNIT for edge in amount.edges):  # "5% to 10" and then "%"
        for edge in amount.edges:
            if edge.target.is_constant and edge.role.startswith("op"):
                edge.target = in_unit(edge.target, symbol) or edge.target
        return amount
    if symbol == "%":
        return Concept("percentage-entity").add("value", amount)
    currency = CURRENCIES[symbol.removeprefix("-")]
    if symbol.startswith("-") and amount.is_constant and (value := value_of("-", amount.name)):
        amount.name = value
    elif symbol.startswith("-"):
        amount = Concept("minus").add("op1", amount)
    return Concept("monetary-quantity").add("quant", amount).add("unit", currency)


def _with_unit(words: Sequence[str]) -> Concept | None:
    if words[-1] == "%":
        symbol, rest = "%", words[:-1]
    elif words[0] in SIGNS and words[1:] and words[1] in CURRENCIES:
        symbol, rest = SIGNS[words[0]] + words[1], words[2:]
    else:
        symbol, rest = words[0], words[1:]
    value = value_of(*rest)
    return None if value is None else in_unit(Concept(value, is_constant=True), symbol)


def _pair(words: Sequence[str]) -> Concept | None:
    opening = words[0] if words[0] in ("between", "from") else ""
    words = words[bool(opening) :]
    for at, link in enumerate(words):
        is_range = link == "to" or link in DASHES or (link, opening) == ("and", "between")
        if not is_range and link != "or":
            continue
        first, last = words[:at], words[at + 1 :]
        ends = [_single(_with_scale_of(last, first)), _single(last)]
        if ends[0] and ends[1] and (link not in DASHES or opening or _rises(first, last)):
            name = "or" if link == "or" else "between" if opening == "between" else "value-interval"
            return Concept(name).add("op1", ends[0]).add("op2", ends[1])
    return None


def _single(words: Sequence[str]) -> Concept | None:
    if (value := value_of(*words)) is not None:
        return Concept(value, is_constant=True)
    return _with_unit(words) if words else None


def _with_scale_of(last: Sequence[str], first: Sequence[str]) -> Sequence[str]:
    """In "two or three million", the first number is two million."""
    is_shared = last and last[-1] in SCALES and last[-1] not in first and _rises(first, last[:-1])
    return [*first, last[-1]] if is_shared else first


def _rises(first: Sequence[str], last: Sequence[str]) -> bool:
    """As a range does, and a score or a subtraction such as "5 - 3" does not."""
    low, high = (
        value_of(*(x for x in words if x not in CURRENCIES and x != "%")) for words in (first, last)
    )
    return low is not None and high is not None and Decimal(low) < Decimal(high)


def _bounded(words: Sequence[str]) -> Concept | None:
    """An amount with words such as "about", "no more than" or "or more"."""
    if words[-2:-1] == ["or"] and words[-1] in _OPEN_ENDS and (amount := _single(words[:-2])):
        return Concept(_OPEN_ENDS[words[-1]]).add("op1", amount)
    for at, word in enumerate(words[:-1], 1):
        if not (word.isalpha() or word in BOUNDS) or value_of(word) is not None:
            return None
        if amount := _pair(words[at:]) or _single(words[at:]):
            is_denied = words[0] in ("no", "not")
            if name := "-".join(BOUNDS.get(x, x) for x in words[is_denied:at]):
                amount = Concept(name).add("op1", amount)
            return amount.set("polarity", "-") if is_denied else amount
    return None
