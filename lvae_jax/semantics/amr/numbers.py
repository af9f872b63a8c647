"""Numbers in digits or in words."""

import re
from collections.abc import Sequence
from decimal import Decimal, localcontext

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 10**3}
SCALES |= {"hundred": 100, "dozen": 12}
"""From the largest down."""
SIGNS = {"-": "-", "minus": "-", "negative": "-", "+": ""}
_SMALL = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_DIGITS = re.compile(
    r"([1-9][0-9]{0,2}(,[0-9]{3}){1,5}|[0-9]{1,18}|(?=\.))(\.[0-9]{1,18})?(e-?[0-9]{1,2})?"
)
_MOST_PARTS = 32
_HALF = Decimal("0.5")


def value_of(*words: str) -> str | None:
    """The one number that the words spell, as "two hundred and five" or "-1.5 million" do."""
    if words and words[0][:1] == "-" and words[0][1:]:
        words = ("-", words[0][1:], *words[1:])
    sign, words = (SIGNS[words[0]], words[1:]) if words and words[0] in SIGNS else ("", words)
    if len(words) == 1 and _is_digits(words[0]):
        return sign + re.sub(r"^\.", "0.", words[0].replace(",", ""))
    parts = [part for word in words for part in re.split(r"(?<=[a-z])-(?=[a-z])", word)]
    with localcontext(prec=100):  # so that no digit is rounded
        value = _value(parts) if len(parts) <= _MOST_PARTS else None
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
