"""A gloss as runs of words, each of which knows how far the phrases that it begins reach."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from lvae_jax.semantics.trees import Tree


class Word(NamedTuple):
    position: int
    text: str
    tag: str
    phrase_end: int
    """Where the longest phrase ends that begins with this word."""
    opens_verb_phrase: bool

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_punctuation(self) -> bool:
        return not any(map(str.isalnum, self.text))

    def is_a(self, *prefixes: str) -> bool:
        return self.tag.startswith(prefixes)


Words: TypeAlias = Sequence[Word]
Labelled: TypeAlias = Iterator[tuple[Words, str]]
"""Runs of words with their roles."""


def words_of(tree: Tree) -> list[Word]:
    ends = list(range(1, len(tree.words) + 2))
    verbs = set()
    for start, end, label in tree.spans():
        ends[start] = max(ends[start], end)
        if label == "VP" and end > start + 1:
            verbs.add(start)
    pairs = enumerate(zip(tree.words, tree.tags, strict=True))
    return [Word(i, text, tag, ends[i], i in verbs) for i, (text, tag) in pairs]


def leading(pattern: str, words: Words) -> int:
    """How many of the first few words the pattern matches, in lower case with spaces between."""
    match = re.match(f"(?:{pattern}) ", "".join(word.lower + " " for word in words[:10]))
    return match[0].count(" ") if match else 0


def phrase_length(words: Words) -> int:
    """How many of the words lie in the longest phrase that begins with the first."""
    end = words[0].phrase_end
    return next((i for i, word in enumerate(words) if word.position >= end), len(words))


def without_brackets(words: Words) -> tuple[list[Word], list[list[Word]]]:
    """The words outside round brackets, and those inside each outermost pair."""
    outside: list[Word] = []
    asides: list[list[Word]] = []
    depth = 0
    for word in words:
        if word.text == "(" and not depth:
            asides.append([])
        elif depth > (word.text == ")"):
            asides[-1].append(word)
        elif word.text != ")":
            outside.append(word)
        depth = max(depth + (word.text == "(") - (word.text == ")"), 0)
    return outside, asides


def statements(words: Words) -> list[list[Word]]:
    """The parts between semicolons and colons, less any punctuation at their ends."""
    parts: list[list[Word]] = [[]]
    for word in words:
        if word.text in (";", ":"):
            parts.append([])
        else:
            parts[-1].append(word)
    return [list(part) for part in map(trimmed, parts) if part]


def trimmed(words: Words) -> Words:
    kept = [i for i, word in enumerate(words) if not word.is_punctuation]
    return words[kept[0] : kept[-1] + 1] if kept else []


def unit_length(words: Words, start: int = 0) -> int:
    """How many words from `start` hyphens tie together, as in "well - known"."""
    end = start + 1
    while end + 1 < len(words) and words[end].text == "-":
        end += 2
    return end - start
