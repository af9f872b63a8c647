"""A role's content: the head word of its phrase, as in ARG0-animal."""

import itertools
import re
from collections.abc import Callable, Sequence

from lvae_jax.semantics.morphology import listed_lemmas
from lvae_jax.semantics.words import plain_marks

_STOP_WORDS = """a an the this that these those of to in on at by for from with as into and or but
    if than so is are was were be been being am do does did has have had will would can it its
    he she they we you i his her their our your my"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
_LINKS = """about above across after against around before behind below between during inside near
    not over through under when where which while who without"""
FUNCTION_WORDS = STOP_WORDS | frozenset(_LINKS.split())
_OF_FORM = """a an the is are was were be been being am do does did has have had will not
    i you he she it we they"""
_FORM_WORDS = frozenset(_OF_FORM.split())
_PLURAL = re.compile(r"(?<=..[^aeiou])ies$|(?:(?<=ss)|(?<=[cs]h)|(?<=x))es$|(?<=..[^siu])s$")
_WORD = re.compile(r"\w+(?:[-']\w+)*")


def stem(word: str) -> str:
    """In lower case, without an English -s. "Is" and "are" stay apart, as in the tutorial."""
    return _PLURAL.sub(lambda ending: "y" * (ending[0] == "ies"), word.lower())


def stems(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(plain_marks(text))]


def content_lemmas(text: str) -> list[str]:
    """What is left of a sentence without its inflections, auxiliaries, pronouns and "not"."""
    words = (word for word in _WORD.findall(plain_marks(text).lower()) if word not in _FORM_WORDS)
    return [
        min((stem(x), *listed_lemmas(x, "VB"), *listed_lemmas(x, "NN")), key=_base_first(x))
        for x in words
    ]


def _base_first(word: str) -> Callable[[str], tuple[bool, int, str]]:
    return lambda form: (form == word, len(form), form)


def heads(text: str, tags: Sequence[str]) -> dict[str, str]:
    """For each role, the last word of its first phrase before any preposition or clause."""
    found: dict[str, str] = {}
    for role, span in itertools.groupby(zip(text.split(), tags, strict=True), lambda x: x[1]):
        words = _WORD.findall(plain_marks(" ".join(word for word, _ in span)).lower())
        if role != "O" and words:
            opened = itertools.dropwhile(lambda word: word in FUNCTION_WORDS, words)
            phrase = itertools.takewhile(lambda word: word not in FUNCTION_WORDS, opened)
            found.setdefault(role, stem([words[-1], *phrase][-1]))
    return found


def is_content(stemmed: str, role: str = "") -> bool:
    """A function word is not, unless it is the verb."""
    return role == "V" or stemmed not in _STOP_STEMS


_STOP_STEMS = frozenset(map(stem, FUNCTION_WORDS))
