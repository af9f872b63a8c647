"""A sentence as a flat list of phrases, each with its role."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

_MARKS = "."
"""The role of punctuation while it is apart from its word."""

_CLOSING = re.compile(r"(?<=\w)[.,;:!?\u2026)\]\"\u201d]++$")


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


def with_marks_apart(phrases: Sequence[Phrase]) -> list[Phrase]:
    """Closing punctuation gets a phrase of its own, so that the "barks" of "barks." is a verb."""
    found = []
    for role, text in phrases:
        marks = _CLOSING.search(text) if role in ("V", "O", "ARGM-MOD", "ARGM-NEG") else None
        found.append(Phrase(role, text[: marks.start()] if marks else text))
        found += [Phrase(_MARKS, marks[0])] if marks else []
    return found


def with_marks_joined(phrases: Sequence[Phrase]) -> list[Phrase]:
    """The inverse of `with_marks_apart`."""
    found: list[Phrase] = []
    for role, text in phrases:
        if role != _MARKS:
            found.append(Phrase(role, text))
        elif found:
            found[-1] = found[-1]._replace(text=found[-1].text + text)
    return found


def with_capital_of(before: Sequence[Word], after: Sequence[Word]) -> list[Phrase]:
    """The phrases of an edited sentence, which opens with a capital if it did before."""
    first, *rest = after
    if before[0].text[0].isupper():
        first = first._replace(text=first.text[0].upper() + first.text[1:])
    return grouped([first, *rest])
