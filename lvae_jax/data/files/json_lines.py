"""JSON Lines: an object or a string on each line."""

from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.data.files.json_values import json_examples, value_end
from lvae_jax.data.files.lines import Lines


def read_json_lines(lines: Lines, column: str | None) -> Iterator[Example]:
    return json_examples(_values(lines), column)


def _values(lines: Lines) -> Iterator[tuple[str, str]]:
    for number, line in lines:
        if not line.strip():
            continue
        where = lines.at(number)
        if line.lstrip().startswith("["):
            raise InputError(
                f"{where}: starts a JSON array; expected one object on each line "
                "(a file that is one array needs --format json, or a name that ends in .json)"
            )
        value_end(line, 0, len(line), where)  # for its limit on nesting
        yield where, line
