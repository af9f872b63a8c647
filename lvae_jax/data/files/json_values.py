"""From pieces of JSON text, an object or a string each, to examples."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import check_distinct, plain_name, text_column, to_example

MAX_NESTING = 32

_NEXT_STRING_OR_BRACKET = re.compile(r'[^"\[\]{}]*+("(?:[^"\\]++|\\.)*+"|[\[\]{}])', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def value_end(text: str, start: int, stop: int, where: str) -> int | None:
    """Where the string or bracket that opens at `start` closes, if it does so by `stop`.

    It also refuses deep nesting, on which Python's parser would run out of stack.
    """
    depth = 0
    while token := _NEXT_STRING_OR_BRACKET.match(text, start, stop):
        depth, start = depth + _DEPTH_CHANGE.get(token[1], 0), token.end()
        if depth > MAX_NESTING:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_NESTING}")
        if depth <= 0:
            return start
    return None


def json_examples(pieces: Iterable[tuple[str, str]], column: str | None) -> Iterator[Example]:
    """A piece is a place to name in errors, and text that has been through `value_end`."""
    for where, text in pieces:
        value = _parse(text, where)
        if isinstance(value, str):
            yield to_example({"text": value}, "text", where)
        elif isinstance(value, dict):
            names = [plain_name(name) for name in value]
            check_distinct(names, where)
            column = text_column(names, column, where)  # the first object decides for all
            yield to_example(dict(zip(names, value.values(), strict=True)), column, where)
        else:
            raise InputError(f"{where}: expected an object or a string")


def _parse(text: str, where: str) -> Any:
    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        check_distinct([name for name, _ in pairs], where)
        return dict(pairs)

    try:
        return json.loads(
            text, object_pairs_hook=distinct, parse_float=_number, parse_constant=_number
        )
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where}: not valid JSON at character {error.pos + 1} ({error.msg})"
        ) from error
    except ValueError as error:  # an integer of thousands of digits
        raise InputError(f"{where}: {first_line(error)}") from error


def _number(text: str) -> float | None:
    """Python writes a missing number as NaN, which JSON itself does not have."""
    return number if math.isfinite(number := float(text)) else None
