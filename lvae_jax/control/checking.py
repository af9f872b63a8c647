"""Whether a decoded sentence is what was asked for: first by its words, then by their roles."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from lvae_jax.control.doubts import NEGATIVES, doubts_about, new_faults
from lvae_jax.control.goal import Goal
from lvae_jax.data.cleaning import folded
from lvae_jax.semantics.amr.numbers import value_of
from lvae_jax.semantics.number import PREPOSITIONS, number_of
from lvae_jax.semantics.phrases import phrases_of
from lvae_jax.semantics.words import plain_marks, word_set

Spelling = Callable[[str], str | None]
"""The form in which a word is compared, or None if it may come and go."""

_WORD = re.compile(r"(?:-?\.?(?=\d))?\w(?:.*\w)?|\S")
_NOT_BEFORE_A_HEAD = (
    NEGATIVES | PREPOSITIONS | word_set("and or but all any each every few many most only some")
)
_MOST_BEFORE_A_HEAD = 2


class Word(NamedTuple):
    form: str
    place: int
    """The number of its token between spaces or, if it is wanted, of its phrase."""


class Match(NamedTuple):
    closeness: float
    """1 if the words are all right."""
    added: int
    """Words, such as an article, before a content that was given as one word."""
    wanted: list[Word]
    said: list[Word]


def words_of(parts: Sequence[str], spelling: Spelling) -> list[Word]:
    """Capitals and punctuation do not count. A question mark, a sign and a symbol do."""
    found = (
        (spelling(word), place)
        for place, part in enumerate(parts)
        for token in folded(plain_marks(part)).split()
        for word in _WORD.findall(token)
        if word[1:] or word in "?%&#" or not unicodedata.category(word).startswith(("P", "Sk"))
    )
    return [Word(form, place) for form, place in found if form is not None]


def match(goal: Goal, text: str, spelling: Spelling) -> Match:
    said = words_of(text.split(), spelling)
    wanted = words_of([phrase.text for phrase in goal.wanted], spelling)
    for own in _with_words_before_heads(goal, wanted, said):
        if [x.form for x in own] == [x.form for x in said]:
            return Match(1.0, len(own) - len(wanted), own, said)
    return Match(_matcher(wanted, said).ratio(), 0, wanted, said)


def word_problems(found: Match) -> list[str]:
    problems = []
    for kind, a, b, c, d in _matcher(found.wanted, found.said).get_opcodes():
        wanted, said = (
            " ".join(x.form for x in own) for own in (found.wanted[a:b], found.said[c:d])
        )
        if kind == "replace":
            problems.append(f"it says {said!r} for {wanted!r}")
        elif kind != "equal":
            problems.append(f"it adds {said!r}" if said else f"it lacks {wanted!r}")
    return problems


def role_problems(goal: Goal, found: Match, tags: Sequence[str]) -> list[str]:
    """Of a sentence whose words are right."""

    def kind(role: str) -> str:  # each verb numbers its arguments in its own way
        return role.rstrip("012345") if "V" in goal.contents else role

    problems: dict[int, str] = {}
    for own, said in zip(found.wanted, found.said, strict=True):
        if kind(role := goal.wanted[own.place].role) not in ("O", kind(tags[said.place])):
            seen = "no role" if tags[said.place] == "O" else tags[said.place]
            problems.setdefault(
                own.place, f"{said.form!r} should be {role}, but is labelled {seen}"
            )
    return list(problems.values())


def grammar_problems(goal: Goal, text: str, tags: Sequence[str]) -> list[str]:
    """A learned attribute lets auxiliaries and endings change, but they must still fit together."""
    if not goal.learned:
        return []
    said = phrases_of(text.split(), tags)
    return new_faults(goal.wanted, said) or doubts_about(goal.wanted, said)


def _matcher(wanted: list[Word], said: list[Word]) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, [x.form for x in wanted], [x.form for x in said], False)


def _with_words_before_heads(
    goal: Goal, wanted: list[Word], said: list[Word]
) -> Iterator[list[Word]]:
    """A content of one word is a head, and the decoder may make a phrase of it."""
    roles = [phrase.role for phrase in goal.wanted]
    bare = (
        x for x, content in goal.contents.items() if x in roles and x != "V" and " " not in content
    )
    last_words = {word.place: index for index, word in enumerate(wanted)}
    heads = sorted(last_words[roles.index(x)] for x in bare if roles.index(x) in last_words)
    for counts in itertools.product(range(_MOST_BEFORE_A_HEAD + 1), repeat=len(heads[:4])):
        own = list(wanted)
        for head, count in zip(heads, counts, strict=False):
            at = head + len(own) - len(wanted)
            added = [x.form for x in said[at : at + count]]
            if not _may_precede(added, wanted[head].form):
                break
            own[at:at] = [Word(form, wanted[head].place) for form in added]
        else:
            yield own


def _may_precede(added: Sequence[str], head: str) -> bool:
    """An article or an adjective may. "No", a number and the "a" of "a birds" may not."""
    if any(x in _NOT_BEFORE_A_HEAD or not x[0].isalpha() or value_of(x) for x in added):
        return False
    other_number = {"singular": ("these", "those"), "plural": ("a", "an", "this", "that")}
    return not any(x in other_number.get(number_of(head) or "", ()) for x in added)
