"""A sentence as a flat list of phrases, each with its role."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple


class Phrase(NamedTuple):
    role: str
    text: str


class Word(NamedTuple):
    role: str
    text: str
    phrase: int | None = None
    """The index of the phrase that it came from; None for a word added since."""


def phrases_of(words: Sequence[str], tags: Sequence[str]) -> list[Phrase]:
    """One phrase for each run of equal tags, which have no B- or I-."""
    return grouped([Word(tag, word) for word, tag in zip(words, tags, strict=True)])


def words_of(phrases: Sequence[Phrase]) -> list[Word]:
    return [Word(role, x, i) for i, (role, text) in enumerate(phrases) for x in text.split()]


def grouped(words: Sequence[Word]) -> list[Phrase]:
    """The inverse of `words_of`: neighbours of one role and one origin share a phrase."""
    runs = groupby(words, key=lambda word: (word.role, word.phrase))
    return [Phrase(role, " ".join(word.text for word in run)) for (role, _), run in runs]


def with_capital_of(before: Sequence[Word], after: Sequence[Word]) -> list[Phrase]:
    """The phrases of an edited sentence, which opens with a capital if it did before."""
    first, *rest = after
    if before[0].text[0].isupper():
        first = first._replace(text=first.text[0].upper() + first.text[1:])
    return grouped([first, *rest])
