"""Raw sentences to words and back, in the manner of the English Web Treebank."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

from lvae_jax.base.errors import InputError

# `re` has no classes for these, so the patterns read a copy of the text with stand-ins for them.
_MARK, _PICTURE, _JOINER, _FLAG_HALF = "\x01", "\x02", "\x03", "\x04"
_PLACEHOLDERS = {
    "\N{HYPHEN}": "-",
    "\N{NON-BREAKING HYPHEN}": "-",
    "\N{ZERO WIDTH JOINER}": _JOINER,
}
_LETTER = rf"[\w{_MARK}{_JOINER}]"
_END = rf"(?!{_LETTER})"

# Accents, primes, opening quotes and modifier letters that people type for an apostrophe. Each has
# a use of its own, so it is one only inside a word or at the start of a clitic.
_LOOK_ALIKE = (
    "[`\x92\xb4\u02b9\u02bb-\u02bd\u02c8\u02ca\u02cb\u0384\u055a\u05f3\u1fbd\u1fbf\u1fef\u1ffd"
    "\u2018\u201b\u2032\u2035\u275b\u275c\ua78b\ua78c\uff07\uff40]"
)
_APOSTROPHE = re.compile(
    rf"\u2019|(?<=\w){_LOOK_ALIKE}(?=[^\W\d])|{_LOOK_ALIKE}(?=(?i:[stmd]|ll|re|ve)(?:[\s.,;:!?]|$))"
)
_SIGN_MAY_START = r"(?<![^\s(\[{=<>~≈≤≥$£€¥\"\u201c])"
_MINUS = re.compile(
    rf"[\u2212\ufe63\uff0d](?=[.$£€¥]?(?:\d|$))|{_SIGN_MAY_START}[\u2010-\u2013](?=[.$£€¥]?\d)"
    r"|^[\u2010-\u2013](?=[$£€¥]$)"
)
NEGATED_STEMS = (
    "do does did ca wo sha ai is are was were has have had would could should must might need"
)
"""What "n't" can follow."""
_STEM = "|".join(NEGATED_STEMS.split())
_SPACED_NOT = re.compile(rf"(?i:\b(?:{_STEM})n(?: ' ?|' )t\b)")

_ABBREVIATIONS = (
    "mrs?|ms|dr|prof|st|jr|sr|mt|rev|gen|sen|gov|capt|col|lt|sgt|inc|corp|co|ltd|bros|dept|univ|"
    "ave|blvd|rd|etc|vs?|cf|approx|ext|vol|pp|ft|lbs?|oz|ph\\.d|"
    "jan|feb|apr|jun|jul|aug|sept?|oct|nov|dec|tues?|thu|thurs?|fri"
)
_CLITIC = r"n't|'(?:s|m|d|ll|re|ve)"
# Every repeat is possessive or bounded, which keeps the time linear in the text's length.
_TOKEN_PATTERNS = {
    "address": r"(?i:[a-z]{2,8}://|www\.|mailto:)[^\s<>\"]++",
    "email": rf"\w[\w.+'{_MARK}-]{{0,63}}+@{_LETTER}++(?:[.-]{_LETTER}++)*+",
    "abbreviation": rf"(?:(?i:{_ABBREVIATIONS})\.|(?:[A-Za-z]\.){{2,8}}+)(?!\.\.|[a-z]|[A-Z]\b)",
    "initial": r"[A-HJ-Z]\.(?=\s++\S|[A-Z][a-z])",
    "numbered": r"(?i:nos?|figs?|eq|sec|p)\.(?=\s++\d)",
    "shorthand": rf"(?i:b/c|w/o|n/a|w/|c\+\+|[cf]#){_END}",
    "clitic": rf"(?i:{_CLITIC}|(?<!\S)'(?:em|til|\d\ds?)){_END}",
    "emoticon": r"(?<!\S)(?:[:;=]-?(?:\)++|\(++|[DPp/])|<3)(?!\S)|:-?\)++(?!\S)",
    "measure": (
        rf"(?:{_SIGN_MAY_START}-)?+\d{{1,9}}+(?:[.,:]\d{{1,9}}+){{0,4}}+"
        rf"(?=(?i:[ap]\.?m|[kcm]m|[km]g|ml|mph){_END})"
    ),
    "debt": rf"{_SIGN_MAY_START}-[$£€¥](?=\d|\s|$)",
    "word": (
        rf"(?:{_SIGN_MAY_START}(?:-?\.|-)(?=\d)|(?<![^\s(])[#@](?=[^\W\d]))?+{_LETTER}++"
        rf"(?:(?:['-]|(?<=[A-Z])&|(?<=\d)[,:/](?=\d)|(?<![a-z])\.|\.(?![A-Z][a-z])){_LETTER}++)*+"
    ),
    "picture": (
        rf"{_FLAG_HALF}{{2}}|{_PICTURE}(?:{_JOINER}{_PICTURE}|[{_MARK}{_JOINER}])*+|"
        rf"\S[{_MARK}{_JOINER}]++"
    ),
    "punctuation": r"[.!?]++|(?P<repeated>[-*=+~#$<>/^,`'])(?P=repeated)*+|\S",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _TOKEN_PATTERNS.items()))
_FINAL_CLITIC = re.compile(rf"(?i:{_CLITIC})$")
_RUN_TOGETHER = re.compile(
    r"(?i:can(?=not$)|(?:gon|wan)(?=na$)|got(?=ta$)|i(?=m$|ve$)|that(?=s$)|"
    rf"(?:{_STEM})(?=nt$))"
)

_CLOSING = re.compile(rf"(?i:{_CLITIC})|[.!?]+|[,;:%)\]}}'\N{{RIGHT DOUBLE QUOTATION MARK}}]")
_PLURAL = re.compile(r"(?i:(?!(?:is|as|us|was|has|his|its|this|does|says|means)$).*[^s]s)")
_OPENING = frozenset("([{$£€#\N{LEFT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def word_table(**groups: str) -> dict[str, str]:
    """Maps each word of each group to the group's name, with hyphens for underscores."""
    return {word: key.replace("_", "-") for key, words in groups.items() for word in words.split()}


def normalize_punctuation(text: str) -> str:
    """Replaces look-alikes of the apostrophe and the minus sign by ASCII. The length stays."""
    return _MINUS.sub("-", _APOSTROPHE.sub("'", text))


def split_words(text: str) -> list[str]:
    """Splits a sentence into the words and punctuation that `lvae.annotate` labels.

    Contractions are split (do n't, John 's). Abbreviations, numbers, addresses and, unlike in the
    treebank, hyphenated words stay whole.

    Args:
        text: A sentence.

    Returns:
        Its words. Nothing but white space is lost or changed.

    Example:
        ```python
        lvae.semantics.split_words("Cats don't bark.")  # ["Cats", "do", "n't", "bark", "."]
        ```
    """
    if not isinstance(text, str):
        raise InputError(f"a sentence must be a string, not {type(text).__name__}")
    plain = normalize_punctuation(text)
    for match in reversed(list(_SPACED_NOT.finditer(plain))):  # "don 't", as Moses writes it
        start, end = match.span()
        text, plain = (x[:start] + x[start:end].replace(" ", "") + x[end:] for x in (text, plain))
    if not (plain.isascii() and plain.isprintable()):
        plain = "".join(map(_placeholder, plain))
    return [text[start:end] for start, end in _token_spans(plain)]


@functools.lru_cache(maxsize=4096)
def _placeholder(character: str) -> str:
    category = unicodedata.category(character)
    if character.isspace() or character in _PLACEHOLDERS:
        return _PLACEHOLDERS.get(character, " ")
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return _FLAG_HALF
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    if category in ("Mn", "Mc", "Me", "Cf", "Cc") or is_skin_tone:
        return _MARK
    return _PICTURE if category in ("So", "Cn") else character  # Cn: emoji newer than Python


def _token_spans(plain: str) -> Iterator[tuple[int, int]]:
    position = 0
    while match := _TOKEN.search(plain, position):
        start, position = match.span()
        if match.lastgroup == "address":
            position = start + _address_length(match[0])
        cuts = _split_points(match[0]) if match.lastgroup == "word" else []
        yield from itertools.pairwise([start, *(start + cut for cut in cuts), position])


def _address_length(candidate: str) -> int:
    """Without the sentence's own punctuation, but with a bracket that the address opened."""
    length = len(candidate.rstrip(".,;:!?')]}"))
    opened = candidate.count("(", 0, length) > candidate.count(")", 0, length)
    return length + (opened and candidate.startswith(")", length))


def _split_points(word: str) -> list[int]:
    """Where a word parts into several: would n't 've, can not."""
    if match := _RUN_TOGETHER.match(word):
        return [] if word == "IM" else [match.end()]
    cuts, end = [], len(word)
    while match := _FINAL_CLITIC.search(word, max(end - 3, 1), end):
        end = match.start()
        cuts.append(end)
    return cuts[::-1]


def join_words(words: Iterable[str]) -> str:
    """Words as readable text: no space before punctuation, in contractions or inside quotes."""
    pieces: list[str] = []
    previous, glued, open_quotes = "", True, set[str]()
    for word in words:
        closing = bool(_CLOSING.fullmatch(normalize_punctuation(word)))
        opening = word in _OPENING or normalize_punctuation(word) in ("-$", "-£", "-€")
        possessive = word == "'" and word not in open_quotes and _PLURAL.fullmatch(previous)
        if word in ('"', "'") and not possessive:
            open_quotes ^= {word}
            opening, closing = word in open_quotes, word not in open_quotes
        fused = word in ("na", "ta", "nt") and _RUN_TOGETHER.match(previous + word)
        pieces.append(word if glued or closing or fused else " " + word)
        previous, glued = word, opening
    return "".join(pieces)
