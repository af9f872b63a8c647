"""JSON Lines: an object or a string on each line."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.data.example import Example
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.records import check_distinct, plain_name, text_column, to_example

MAX_NESTING = 32

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]')
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}


def read_json_lines(lines: Lines, column: str | None) -> Iterator[Example]:
    for number, line in lines:
        if not line.strip():
            continue
        where = lines.at(number)
        if line.lstrip().startswith("["):
            raise InputError(f"{where}: starts a JSON array; expected one object on each line")
        value = _parse(line, where)
        if isinstance(value, str):
            yield to_example({"text": value}, "text", where)
        elif isinstance(value, dict):
            names = [plain_name(name) for name in value]
            check_distinct(names, where)
            column = text_column(names, column, where)  # the first line decides for all
            yield to_example(dict(zip(names, value.values(), strict=True)), column, where)
        else:
            raise InputError(f"{where}: expected an object or a string")


def _parse(line: str, where: str) -> Any:
    changes = (_DEPTH_CHANGE.get(token, 0) for token in _STRING_OR_BRACKET.findall(line))
    if max(itertools.accumulate(changes), default=0) > MAX_NESTING:
        raise InputError(f"{where}: nested deeper than the limit of {MAX_NESTING}")

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        check_distinct([name for name, _ in pairs], where)
        return dict(pairs)

    try:
        return json.loads(
            line, object_pairs_hook=distinct, parse_float=_number, parse_constant=_number
        )
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{where}: not valid JSON at character {error.colno} ({error.msg})"
        ) from error
    except ValueError as error:  # an integer of thousands of digits
        raise InputError(f"{where}: {first_line(error)}") from error


def _number(text: str) -> float | None:
    """Python writes a missing number as NaN, which JSON itself does not have."""
    return number if math.isfinite(number := float(text)) else None
