"""Splits paragraphs into sentences by rule, and tells which of them suit the corpus `english`."""

import re
import unicodedata

FEWEST_WORDS, MOST_WORDS = 3, 32

_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_BOUNDARY = re.compile(r"""(?:(?<=[.?!])|(?<=[.?!]["']))\s+(?=["']?[A-Z0-9])""")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|No|vs|al|e\.g|i\.e)\.$")
_WHOLE = re.compile(r"""["']?[A-Z0-9].*[.?!]["']?""")
_MARKUP_OR_CONTACT = re.compile(r"[<>{}\[\]\\|*_#@^~=]|https?:|www\.|\d{3}[-. ]\d{4}\b")


def straightened(text: str) -> str:
    """With straight quotes and single spaces."""
    return " ".join(text.translate(_STRAIGHT_QUOTES).split())


def sentences_of(paragraph: str) -> list[str]:
    sentences: list[str] = []
    for part in _BOUNDARY.split(straightened(paragraph)):
        if sentences and _ABBREVIATION.search(sentences[-1]):
            sentences[-1] += f" {part}"
        elif part:
            sentences.append(part)
    return sentences


def is_usable(sentence: str) -> bool:
    """Whole, in Latin letters, and free of markup, addresses and telephone numbers."""
    return (
        FEWEST_WORDS <= len(sentence.split()) <= MOST_WORDS
        and _WHOLE.fullmatch(sentence) is not None
        and _MARKUP_OR_CONTACT.search(sentence) is None
        and sentence.count("(") == sentence.count(")")
        and sentence.count('"') % 2 == 0
        and (sentence.isascii() or all(map(_is_latin, filter(str.isalpha, sentence))))
    )


def _is_latin(letter: str) -> bool:
    return unicodedata.name(letter, "").startswith("LATIN")
