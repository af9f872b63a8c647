"""Changes of one role, drawn from data, and a judge that knows only the data's own spans."""

import re
import string
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lvae_jax.data.cleaning import folded
from lvae_jax.data.example import Example, role_tags
from lvae_jax.semantics.number import PREPOSITIONS
from lvae_jax.semantics.phrases import phrases_of
from lvae_jax.semantics.verb_forms import verb_lemmas

_CHANGEABLE = re.compile(r"V|ARG\d|ARGM-(?!MOD|NEG)\w+")
_IRREGULAR = ({"is", "are", "am"}, {"was", "were"}, {"has", "have"})
_MOST_WORDS = 100


class Change(NamedTuple):
    text: str
    tags: list[str]
    role: str
    content: str


def draw_changes(
    examples: Sequence[Example], count: int, random: np.random.Generator
) -> list[Change]:
    """For the first sentences that allow it: any one role, given another sentence's phrase."""
    tagged = [
        (x.text, tags) for x in examples if (tags := role_tags(x)) and len(tags) <= _MOST_WORDS
    ]
    contents = [_contents(text, tags) for text, tags in tagged]
    offered = defaultdict(list)
    for own in contents:
        for role, content in own.items():
            offered[role].append(content)
    varied = {role for role, own in offered.items() if len(set(own)) > 1}
    changes = list[Change]()
    for (text, tags), own in zip(tagged, contents, strict=True):
        if len(changes) < count and (roles := [role for role in own if role in varied]):
            role = roles[random.integers(len(roles))]
            others = [content for content in offered[role] if content != own[role]]
            changes.append(Change(text, tags, role, others[random.integers(len(others))]))
    return changes


def _contents(text: str, tags: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for role, phrase in phrases_of(text.split(), tags):
        first, *rest = _words(phrase) or [""]
        if role == "V":
            first = min(verb_lemmas(first) - {first}, default=first) if first else ""
        elif role == "ARG0" and first == "by" and rest:
            first, *rest = rest
        if first and _CHANGEABLE.fullmatch(role):
            found.setdefault(role, " ".join([first, *rest]))
    return found


def is_as_asked(change: Change, said: str) -> bool:
    """The same words in the same order, but for the new content in the place of the old.

    The old phrase's preposition may stay, a new verb may take any form, and the verbs of a
    sentence whose subject changed may change their number.
    """
    phrases = phrases_of(change.text.split(), change.tags)
    roles = [phrase.role for phrase in phrases]
    place = roles.index(change.role)
    before, after = (
        [(role, word) for role, text in side for word in _words(text)]
        for side in (phrases[:place], phrases[place + 1 :])
    )
    words, wanted = _words(said), _words(change.content)
    middle = words[len(before) : len(words) - len(after)]
    if (opening := _words(phrases[place].text)[:1]) == middle[:1] and opening[0] in PREPOSITIONS:
        middle = middle if middle == wanted else middle[1:]
    if change.role == "V" and middle and wanted[0] in verb_lemmas(middle[0]):
        middle[0] = wanted[0]
    if middle != wanted:
        return False
    is_subject = change.role[-1].isdigit() and "V" in roles[place + 1 :]
    others = words[: len(before)] + words[len(words) - len(after) :]
    return all(
        word == old or (is_subject and role in ("V", "O") and _differ_in_number(word, old))
        for (role, old), word in zip(before + after, others, strict=True)
    )


def _differ_in_number(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    regular = long in (f"{short}s", f"{short}es", f"{short[:-1]}ies")
    return regular or any({one, other} <= forms for forms in _IRREGULAR)


def _words(text: str) -> list[str]:
    return [word for token in folded(text).split() if (word := token.strip(string.punctuation))]
