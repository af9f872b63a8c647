"""Numbers in digits or words, and amounts: bounds, ranges, money and percentages."""

import re
from collections.abc import Sequence
from decimal import Decimal, localcontext

from lvae_jax.semantics.amr.graph import Concept, string_constant
from lvae_jax.semantics.words import word_table

_BELOW_TWENTY = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 10**3}
SCALES |= {"hundred": 100, "dozen": 12}
"""From the largest down."""
SIGNS = {"-": "-", "minus": "-", "negative": "-", "+": ""}
_SMALL = {word: value for value, word in enumerate(_BELOW_TWENTY.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_DIGITS = re.compile(
    r"([1-9][0-9]{0,2}(,[0-9]{3}){1,5}|[0-9]{1,18}|(?=\.))(\.[0-9]{1,18})?(e-?[0-9]{1,2})?"
)
_MAX_PARTS = 32
_HALF = Decimal("0.5")

CURRENCIES = word_table(dollar="$ us$", pound="£", euro="€", yen="¥")
BOUNDS = word_table(
    less_than="<", more_than=">", at_most="≤", at_least="≥", about="~ ≈", plus_or_minus="±"
)
DASHES = frozenset(("-", "--", "\N{EN DASH}", "\N{EM DASH}"))
_OPEN_ENDS = word_table(at_least="more over above", at_most="less fewer under below")
_WITH_UNIT = ("percentage-entity", "monetary-quantity")
_MAX_WORDS = 24


def number_value(*words: str) -> str | None:
    """The one number that the words spell, as "two hundred and five" or "-1.5 million" do."""
    if words and words[0][:1] == "-" and words[0][1:]:
        words = ("-", words[0][1:], *words[1:])
    sign, words = (SIGNS[words[0]], words[1:]) if words and words[0] in SIGNS else ("", words)
    if len(words) == 1 and _is_digits(words[0]):
        return sign + re.sub(r"^\.", "0.", words[0].replace(",", ""))
    parts = [part for word in words for part in re.split(r"(?<=[a-z])-(?=[a-z])", word)]
    with localcontext(prec=100):  # so that no digit is rounded
        value = _value(parts) if len(parts) <= _MAX_PARTS else None
        return None if value is None else f"{sign}{value.normalize():f}"


def _is_digits(word: str) -> bool:
    return bool(_DIGITS.fullmatch(word))


def _value(parts: list[str]) -> Decimal | None:
    """A multiple of its largest scale, and then a rest that is less than that scale."""
    name = next((name for name in SCALES if name in parts), None)
    if name is None:
        return _without_scale(parts)
    scale, at = SCALES[name], parts.index(name)
    before, after = parts[:at], parts[at + 1 :]
    multiple = Decimal(1) if before in ([], ["a"]) else _value(before)
    multiple = _HALF if before == ["half", "a"] else multiple
    if after == ["and", "a", "half"] and name != "hundred":
        rest: Decimal | None = scale * _HALF
    else:
        rest = _value(after[after[0] == "and" :]) if after else Decimal(0)
    if multiple is None or rest is None or rest >= scale:
        return None
    return multiple * scale + rest


def _without_scale(parts: Sequence[str]) -> Decimal | None:
    match parts:
        case [digits] if _is_digits(digits):
            return Decimal(digits.replace(",", ""))
        case [word] if word in _SMALL:
            return Decimal(_SMALL[word])
        case [tens, unit] if tens in _TENS.split() and 0 < _SMALL.get(unit, 0) < 10:
            return Decimal(_SMALL[tens] + _SMALL[unit])
        case [*whole, "and", "a", "half"] if (value := _without_scale(whole)) is not None:
            return value + _HALF
    if "point" not in parts:
        return None
    at = parts.index("point")
    value, decimals = _without_scale(parts[:at]), [_SMALL.get(x, 10) for x in parts[at + 1 :]]
    if value is None or max(decimals, default=10) > 9:
        return None
    return value + Decimal("0." + "".join(map(str, decimals)))


def ordinal(word: str) -> int | None:
    if match := re.fullmatch(r"([0-9]{1,9})(st|nd|rd|th)", word):
        return int(match[1])
    return _ORDINALS.split().index(word) + 1 if word in _ORDINALS.split() else None


def amount_of(words: Sequence[str]) -> Concept | None:
    """The concept for lower-case words such as "about $ 5"; None unless a rule covers them all."""
    if not 0 < len(words) <= _MAX_WORDS:
        return None
    if (value := number_value(*words)) is not None:
        return Concept(value, is_constant=True)
    return _range_or_choice(words) or _with_unit(words) or _bounded_amount(words)


def literal_amount(words: Sequence[str]) -> Concept:
    """For numbers that no rule reads, such as "3 x 10 ^ 8", so that none of it is lost."""
    return Concept(string_constant(" ".join(words)), is_constant=True)


def in_unit(amount: Concept, symbol: str) -> Concept | None:
    """The amount as money or a percentage; None for any other symbol. "-$" negates the amount."""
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
    if symbol.startswith("-") and amount.is_constant and (value := number_value("-", amount.name)):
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
    value = number_value(*rest)
    return None if value is None else in_unit(Concept(value, is_constant=True), symbol)


def _range_or_choice(words: Sequence[str]) -> Concept | None:
    opening = words[0] if words[0] in ("between", "from") else ""
    words = words[bool(opening) :]
    for at, link in enumerate(words):
        is_range = link == "to" or link in DASHES or (link, opening) == ("and", "between")
        if not is_range and link != "or":
            continue
        first, last = words[:at], words[at + 1 :]
        ends = [_single_amount(_with_scale_of(last, first)), _single_amount(last)]
        if ends[0] and ends[1] and (link not in DASHES or opening or _is_ascending(first, last)):
            name = "or" if link == "or" else "between" if opening == "between" else "value-interval"
            return Concept(name).add("op1", ends[0]).add("op2", ends[1])
    return None


def _single_amount(words: Sequence[str]) -> Concept | None:
    if (value := number_value(*words)) is not None:
        return Concept(value, is_constant=True)
    return _with_unit(words) if words else None


def _with_scale_of(last: Sequence[str], first: Sequence[str]) -> Sequence[str]:
    """In "two or three million", the first number is two million."""
    is_shared = (
        last and last[-1] in SCALES and last[-1] not in first and _is_ascending(first, last[:-1])
    )
    return [*first, last[-1]] if is_shared else first


def _is_ascending(first: Sequence[str], last: Sequence[str]) -> bool:
    """Whether the second number is larger, as in a range but not in a score such as "5 - 3"."""
    low, high = (
        number_value(*(x for x in words if x not in CURRENCIES and x != "%"))
        for words in (first, last)
    )
    return low is not None and high is not None and Decimal(low) < Decimal(high)


def _bounded_amount(words: Sequence[str]) -> Concept | None:
    """An amount with words such as "about", "no more than" or "or more"."""
    if (
        words[-2:-1] == ["or"]
        and words[-1] in _OPEN_ENDS
        and (amount := _single_amount(words[:-2]))
    ):
        return Concept(_OPEN_ENDS[words[-1]]).add("op1", amount)
    for at, word in enumerate(words[:-1], 1):
        if not (word.isalpha() or word in BOUNDS) or number_value(word) is not None:
            return None
        if amount := _range_or_choice(words[at:]) or _single_amount(words[at:]):
            is_denied = words[0] in ("no", "not")
            if name := "-".join(BOUNDS.get(x, x) for x in words[is_denied:at]):
                amount = Concept(name).add("op1", amount)
            return amount.set("polarity", "-") if is_denied else amount
    return None
