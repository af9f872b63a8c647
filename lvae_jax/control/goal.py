"""From a request to the phrases that its result should have. They are for checking it."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.control.doubts import doubts_about
from lvae_jax.data.example import plain_tag
from lvae_jax.semantics import verb_forms
from lvae_jax.semantics.number import PREPOSITIONS
from lvae_jax.semantics.phrases import Phrase, with_marks_apart, with_marks_joined

BUILT_IN = {"tense": verb_forms.TENSES, "negation": ("affirmative", "negative")}
"""The attributes that need no labelled data."""

_CLOSING = re.compile(r"(?<=\w)[.,;:!?]+$")
_AS_SUBJECT = {"me": "I", "him": "he", "her": "she", "us": "we", "them": "they"}
_AS_OBJECT = {subject.lower(): other for other, subject in _AS_SUBJECT.items()}
_SYNONYMS = {"yes": "negative", "true": "negative", "no": "affirmative", "false": "affirmative"}


@dataclasses.dataclass(frozen=True)
class Goal:
    source: list[Phrase]
    wanted: list[Phrase]
    contents: Mapping[str, str]
    """By role, the new content."""
    learned: Mapping[str, str]
    """The attributes that are told from labelled data."""
    doubts: list[str]
    """Why `wanted` may itself be wrong. With any, no result is verified."""


def has_rule(name: str, value: str) -> bool:
    return value in BUILT_IN.get(name, ()) or (name == "negation" and value in _SYNONYMS)


def text_of(phrases: Sequence[Phrase]) -> str:
    return " ".join(phrase.text for phrase in phrases)


def by_role(phrases: Sequence[Phrase]) -> dict[str, str]:
    """Of a role that occurs twice, the first phrase."""
    roles = dict.fromkeys(role for role, _ in phrases if role != "O")
    return {role: next(text for own, text in phrases if own == role) for role in roles}


def place_of(role: str, phrases: Sequence[Phrase]) -> int:
    if (found := by_role(phrases)).get(plain_tag(role)) is None:
        listed = ", ".join(f"{name} ({text})" for name, text in found.items())
        has = f"its roles are {listed}" if found else "it has no predicate, and so no roles"
        raise InputError(f"{text_of(phrases)[:80]!r} has no role {role[:40]}; {has}")
    return [phrase.role for phrase in phrases].index(plain_tag(role))


def taken(role: str, donor: Sequence[Phrase]) -> str:
    """The phrase without what it owes to its sentence: a passive's "by", and closing marks."""
    text = _CLOSING.sub("", donor[place_of(role, donor)].text)
    return re.sub("^by (?=.)", "", text) if plain_tag(role) == "ARG0" else text


def goal_of(
    source: list[Phrase],
    contents: Mapping[str, str],
    built_in: Mapping[str, str],
    learned: Mapping[str, str],
) -> Goal:
    old = with_marks_apart(source)
    wanted = list(old)
    for role, content in contents.items():
        place_of(role, source)  # whose error quotes the sentence as it was given
        place = place_of(role, old)
        wanted[place] = old[place]._replace(text=_fitted(content, place, old))
    if (subject := verb_forms.subject_of(old)) is not None and wanted[subject] != old[subject]:
        wanted = verb_forms.agreed(wanted)
    for name, value in built_in.items():
        wanted = _with_attribute(wanted, name, value)
    wanted = with_marks_joined(wanted)
    by_name = {plain_tag(role): x for role, x in contents.items()}
    return Goal(source, wanted, by_name, learned, doubts_about(source, wanted, built_in.keys()))


def _fitted(content: str, place: int, phrases: list[Phrase]) -> str:
    """It inherits what tied the old phrase to the sentence."""
    role, old = phrases[place]
    subject = verb_forms.subject_of(phrases)
    is_object = re.fullmatch(r"ARG\d", role) and place != subject
    if subject is not None and (is_object or place == subject):
        content = (_AS_OBJECT if is_object else _AS_SUBJECT).get(content.lower(), content)
    opening, own_opening = old.split()[0], content.split()[0].lower()
    if role == "V":
        content = verb_forms.in_form_of(content, phrases)
    elif is_object and opening in PREPOSITIONS and own_opening not in PREPOSITIONS:
        content = f"{opening} {content}"
    if place == 0 and old[0].isupper() and opening != "I":
        content = content[0].upper() + content[1:]
    closing = _CLOSING.search(old)
    return content + closing[0] if closing and not _CLOSING.search(content) else content


def _with_attribute(phrases: list[Phrase], name: str, value: str) -> list[Phrase]:
    value = _SYNONYMS.get(value, value) if name == "negation" else value
    if value not in BUILT_IN[name]:
        raise unknown(name, value, BUILT_IN[name])
    if name == "tense":
        changed = verb_forms.in_tense(phrases, value)
    else:
        changed = verb_forms.with_polarity(phrases, value == "negative")
    if changed is None:
        text = text_of(with_marks_joined(phrases))
        raise InputError(f"{text[:80]!r} has no verb whose {name} can be changed")
    return changed
