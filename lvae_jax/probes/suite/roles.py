"""Role-contents such as ARG0-animal: a semantic role with the head word of its phrase."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example, role_tags
from lvae_jax.metrics.word_movers import STOP_WORDS

Labeller = Callable[[Sequence[str]], Sequence[Sequence[str]]]
"""Gives one role tag for each whitespace token of each sentence."""

Measures = Mapping[str, Labeller | None]
"""By the name of its score, each way to tell that a decoded sentence has kept a role-content."""

WORD_MATCH: Measures = {"word_kept": None}
ANY_ROLE = "word"
CORE_ROLES = ("ARG0", "V", "ARG1")

_LINKS = """about above across after against around before behind below between during inside near
    not over through under when where which while who without"""
_FUNCTION_WORDS = STOP_WORDS | frozenset(_LINKS.split())
_PLURAL = re.compile(r"(?<=..[^aeiou])ies$|(?:(?<=ss)|(?<=[cs]h)|(?<=x))es$|(?<=..[^siu])s$")
_WORD = re.compile(r"\w+(?:[-']\w+)*")


class Shared(NamedTuple):
    """A role-content, and the rows that have it."""

    role: str
    content: str
    rows: list[int]


def stem(word: str) -> str:
    """In lower case, without an English -s. "Is" and "are" stay apart, as in the tutorial."""
    return _PLURAL.sub(lambda ending: "y" * (ending[0] == "ies"), word.lower())


def stems(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(text)]


def heads(text: str, tags: Sequence[str]) -> dict[str, str]:
    """For each role, the last word of its first phrase before any preposition or clause."""
    found: dict[str, str] = {}
    for role, span in itertools.groupby(zip(text.split(), tags, strict=True), lambda x: x[1]):
        words = _WORD.findall(" ".join(word for word, _ in span).lower())
        if role != "O" and words:
            opened = itertools.dropwhile(lambda word: word in _FUNCTION_WORDS, words)
            phrase = itertools.takewhile(lambda word: word not in _FUNCTION_WORDS, opened)
            found.setdefault(role, stem([words[-1], *phrase][-1]))
    return found


class RoleContents:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._texts = [example.text for example in examples]
        self.tags = [role_tags(example) for example in examples]
        self.heads = [heads(t, x) if x else {} for t, x in zip(self._texts, self.tags, strict=True)]
        counts = Counter(role for found in self.heads for role in found)
        self.roles = [role for role, _ in counts.most_common()]

    def of(self, role: str) -> list[str | None]:
        return [found.get(role) for found in self.heads]

    def draw_shared(self, count: int, size: int, random: np.random.Generator) -> list[Shared]:
        """Sets of `size` sentences with a role-content in common; without roles, with a word.

        Each content is as likely as another, so that a common one does not decide the score.
        """
        roles = [role for role in CORE_ROLES if role in self.roles] or self.roles
        rows = defaultdict(list)
        for row, (text, found) in enumerate(zip(self._texts, self.heads, strict=True)):
            held = [(role, found[role]) for role in roles if role in found]
            for key in held if roles else [(ANY_ROLE, word) for word in sorted({*stems(text)})]:
                if key[1] not in _STOP_STEMS:
                    rows[key].append(row)
        keys = [key for key in rows if len(rows[key]) >= size]
        chosen = [keys[i] for i in np.resize(random.permutation(len(keys)), count)] if keys else []
        drawn = (Shared(*k, random.choice(rows[k], size, replace=False).tolist()) for k in chosen)
        return list({(*x[:2], *sorted(x.rows)): x for x in drawn}.values())


_STOP_STEMS = frozenset(map(stem, _FUNCTION_WORDS))


def kept(
    shared: Sequence[Shared], said: Sequence[Sequence[str]], labeller: Labeller | None
) -> np.ndarray:
    """For each role-content, whether each of its sentences has it; without a labeller, its word."""
    flat = [(x, text) for x, texts in zip(shared, said, strict=True) for text in texts]
    if labeller is None:
        return np.reshape([x.content in stems(text) for x, text in flat], (len(shared), -1))
    labelled = labeller([text for _, text in flat])
    if [len(tags) for tags in labelled] != [len(text.split()) for _, text in flat]:
        raise InputError("labeller must give one tag for each word of each sentence")
    found = []
    for (wanted, text), given in zip(flat, labelled, strict=True):
        tags = role_tags(Example(text, {"roles": list(given)})) or []
        found.append(heads(text, tags).get(wanted.role) == wanted.content)
    return np.reshape(found, (len(shared), -1))


def possible(shared: Sequence[Shared], measures: Measures) -> Measures:
    """Of a shared word that has no role, only the word can be kept."""
    return WORD_MATCH if shared[0].role == ANY_ROLE else measures
