"""The types of terms: entities, truth values, events, and functions between types."""

import dataclasses
import functools

from lvae_jax.base.errors import InputError

_MAX_FUNCTIONS = 100  # in a written type, which bounds the recursion that reads it


@dataclasses.dataclass(frozen=True)
class Basic:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(frozen=True)
class Function:
    argument: "Type"
    result: "Type"

    def __str__(self) -> str:
        return f"<{self.argument},{self.result}>"


Type = Basic | Function

ENTITY, TRUTH, EVENT = Basic("e"), Basic("t"), Basic("v")
PROPERTY = Function(ENTITY, TRUTH)
QUANTIFIER = Function(PROPERTY, TRUTH)
_BASIC = {basic.name: basic for basic in (ENTITY, TRUTH, EVENT)}


@functools.lru_cache(maxsize=256)
def read_type(text: str) -> Type:
    """The inverse of `str`: `e`, `t`, `v` or `<argument,result>`."""
    if text in _BASIC:
        return _BASIC[text]
    if text.startswith("<") and text.endswith(">") and text.count("<") <= _MAX_FUNCTIONS:
        nesting = 0
        for index, character in enumerate(text):
            nesting += (character == "<") - (character == ">")
            if character == "," and nesting == 1:
                return Function(read_type(text[1:index]), read_type(text[index + 1 : -1]))
    raise InputError(f"{text[:40]!r} is not a type; expected e, t, v or <argument,result>")
