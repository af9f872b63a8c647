"""A gloss with a definition role for each word."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.semantics.roles import TaggedWords

ROLES = (
    "supertype",
    "differentia-quality",
    "differentia-event",
    "event-time",
    "event-location",
    "origin-location",
    "quality-modifier",
    "purpose",
    "associated-fact",
    "accessory-determiner",
    "accessory-quality",
)
"""With `-particle` after it, each also names the detached piece of a phrasal verb."""


@dataclasses.dataclass(frozen=True)
class Definition(TaggedWords):
    """The words of a gloss, each tagged `B-role`, `I-role` or `O`."""

    words: tuple[str, ...]
    tags: tuple[str, ...]

    def __post_init__(self) -> None:
        for field in ("words", "tags"):
            values = getattr(self, field)
            if not isinstance(values, list | tuple) or not all(isinstance(x, str) for x in values):
                raise InputError(f"a definition's {field} must be a list of strings")
            object.__setattr__(self, field, tuple(values))
        if len(self.tags) != len(self.words):
            raise InputError(f"a definition has {len(self.tags)} tags for {len(self.words)} words")
        for tag in self.tags:
            if tag != "O" and not tag.startswith(("B-", "I-")):
                raise InputError(f"definition tag {tag!r}: must be O, or begin with B- or I-")
            if tag != "O" and tag[2:].removesuffix("-particle") not in ROLES:
                raise unknown("definition role", tag[2:], ROLES)

    @classmethod
    def from_json(cls, value: Any, words: Sequence[str]) -> "Definition":
        return cls(tuple(words), value)

    def to_json(self) -> list[str]:
        return list(self.tags)
