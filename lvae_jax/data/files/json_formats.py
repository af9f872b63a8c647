"""JSON Lines and JSON arrays, of objects or strings. An array is read an element at a time."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.data.cleaning import check_printable
from lvae_jax.data.example import Example
from lvae_jax.data.files.text import Lines, RawFile, TextFile, opening_text, text_before
from lvae_jax.data.records import check_distinct, normalize_name, text_column, to_example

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
            names = [normalize_name(name) for name in value]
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


MAX_ELEMENT_CHARACTERS = 1_000_000

_SPACE = re.compile(r"\s*+")
_FENCE = r"\s*+(?:```\w*+\s*+)?"  # of text that was pasted with its code fence
_ARRAY_START = re.compile(_FENCE + r"\[")
_INDENTED_OBJECT_START = re.compile(_FENCE + r"\{[ \t]*+[\r\n]")
_CLOSING_FENCE = re.compile("(?:```)?")


def read_json(file: RawFile, column: str | None) -> Iterator[Example]:
    """Many programs give JSON Lines the suffix `.json` too, so the first character decides."""
    opening = opening_text(file)
    if _ARRAY_START.match(opening):
        return json_examples(_ArrayElements(file), column)
    if _INDENTED_OBJECT_START.match(opening):
        raise InputError(
            f"{file.label}: starts with an object that spans lines; "
            "expected an array, or one object on each line"
        )
    return read_json_lines(Lines(file), column)


class _ArrayElements(TextFile):
    """Opening it finds the end of every element, so a file that was cut short fails at once."""

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each element's place, counted from 1, and its text."""
        window = _TextBuffer(block for block, _ in self._decoded())
        where = self._at(number := 1)
        try:
            window.skip(_ARRAY_START)
            while window.peek() != "]" or number > 1:
                yield where, _take_element(window, where)
                if window.peek() == "]":
                    break
                if window.peek() != ",":
                    raise _unexpected(window.peek(), "a comma or ] after it", where)
                window.position += 1
                where = self._at(number := number + 1)
            window.position += 1
            window.peek()
            window.skip(_CLOSING_FENCE)
            if window.peek():
                raise InputError(f"{where}: more text follows the end of the array")
        except UnicodeDecodeError as error:
            raise self._wrong_encoding(where) from error

    def _at(self, number: int) -> str:
        return f"{self.label}, element {number}"

    def _check(self) -> None:
        for _ in self:
            pass


class _TextBuffer:
    """The text from `position` on, of which enough is held for the longest element."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self.text, self.position = "", 0
        self._blocks = blocks
        self._undecodable: UnicodeDecodeError | None = None
        self._fill()

    def skip(self, pattern: re.Pattern[str]) -> None:
        if found := pattern.match(self.text, self.position):
            self.position = found.end()

    def peek(self) -> str:
        """Moves to the next character that is not white space. Empty at the end of the file."""
        self.skip(_SPACE)
        while self._fill():
            self.skip(_SPACE)
        if self.position == len(self.text):
            self.check_real_end()
        return self.text[self.position : self.position + 1]

    def check_real_end(self) -> None:
        """A bad byte is reported only when it is reached, so that its own element is named."""
        if self._undecodable:
            raise self._undecodable

    def _fill(self) -> bool:
        """Whether anything was added."""
        held = len(self.text) - self.position
        while len(self.text) - self.position <= MAX_ELEMENT_CHARACTERS:
            try:
                block = next(self._blocks, None)
            except UnicodeDecodeError as error:
                block, self._undecodable = text_before(error), error
            if block is None:
                break
            self.text, self.position = self.text[self.position :] + block, 0
        return len(self.text) - self.position > held


def _take_element(window: _TextBuffer, where: str) -> str:
    if (first := window.peek()) not in ("{", '"'):
        raise _unexpected(first, "an object or a string", where)
    start, stop = window.position, window.position + MAX_ELEMENT_CHARACTERS
    if (end := value_end(window.text, start, stop, where)) is not None:
        window.position = end
        return window.text[start:end]
    if len(window.text) > stop:
        raise InputError(
            f"{where}: longer than the limit of {MAX_ELEMENT_CHARACTERS:,} characters, "
            "or a quote or bracket in it is not closed"
        )
    window.check_real_end()
    raise InputError(f"{where}: the file ends before a quote or bracket in it is closed")


def _unexpected(found: str, wanted: str, where: str) -> InputError:
    check_printable(found, where)
    shown = repr(found) if found else "the end of the file"
    return InputError(f"{where}: expected {wanted}, not {shown}")
