"""Numbers in digits or in words."""

import re
from collections.abc import Sequence

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SMALL = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_DIGITS = re.compile(r"([0-9]{1,3}(,[0-9]{3}){1,5}|[0-9]{1,18})(\.[0-9]{1,9})?")


def value_of(*words: str) -> str | None:
    """The one number that the words spell, as "two hundred and five" or "1.5 million" do."""
    if len(words) == 1 and _DIGITS.fullmatch(words[0]):
        return words[0].replace(",", "")
    parts = [part for word in words for part in word.split("-") if part not in ("", "and", "a")]
    value = _sum_of(parts) if 0 < len(parts) < 16 else None
    return None if value is None else f"{value:.6f}".rstrip("0").removesuffix(".")


def _sum_of(parts: Sequence[str]) -> float | None:
    total = group = 0.0
    for index, part in enumerate(parts):
        if part in _SCALES:
            group = (group or 1) * _SCALES[part]
            if part != "hundred":
                total, group = total + group, 0
        elif index == 0 and _DIGITS.fullmatch(part):
            group = float(part.replace(",", ""))
        elif part in _SMALL and _has_room(group, _SMALL[part]):
            group += _SMALL[part]
        else:
            return None
    return total + group


def _has_room(group: float, addend: int) -> bool:
    """Whether the next word fills empty digits: "twenty one" does, "one two" does not."""
    return group % 100 == 0 or (addend < 10 and group % 10 == 0 and group % 100 >= 20)


def ordinal(word: str) -> int | None:
    if match := re.fullmatch(r"([0-9]{1,9})(st|nd|rd|th)", word):
        return int(match[1])
    return _ORDINALS.split().index(word) + 1 if word in _ORDINALS.split() else None
