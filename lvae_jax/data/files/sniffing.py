"""Whether a `.txt` file or standard input holds sentences or something else, by its first lines.

Another format is chosen only on plain evidence. What could be either is refused.
"""

import contextlib
import csv
import itertools
import re

from lvae_jax.base.errors import InputError
from lvae_jax.data.files.headers import SEPARATORS, is_number
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.records import USUAL_NAMES, plain_name

_LINES_SEEN = 200
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_JSON_OBJECT = re.compile(rf"\s*\{{\s*{_JSON_STRING}\s*:")
_JSON_START = re.compile(rf"\s*(?:\[\s*)?\{{\s*{_JSON_STRING}\s*:|\s*\[\s*{_JSON_STRING}\s*[,\]]")
_CONLLU_FIRST_WORD = re.compile(r"1(?:-\d+)?(?:\t[^\t]+){5}\t(?:\d+|_)(?:\t[^\t]+){3}\s*")
_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")


def sniff_format(lines: Lines, column: str | None) -> str:
    filled = ((number, line) for number, line in lines if line.strip())
    if not (numbered := list(itertools.islice(filled, _LINES_SEEN))):
        return "csv" if column else "txt"
    where, top = lines.at(numbered[0][0]), [line for _, line in numbered]
    if _JSON_OBJECT.match(top[0]) and top[0].rstrip().endswith("}"):
        return "jsonl"
    if _JSON_START.match("\n".join(top)):
        raise _either(where, "JSON", "json")
    if _CONLLU_FIRST_WORD.fullmatch(next((x for x in top if not x.startswith("#")), "")):
        return "conllu"
    tables = {separator: _split(top, separator) for separator in ("\t", *SEPARATORS)}
    separator = next((x for x, rows in tables.items() if _is_table(rows, x)), None)
    format = "tsv" if separator == "\t" else "csv"
    if column is not None:
        return format
    if separator is not None:
        first = tables[separator][0]
        divided = len(first) > 1 if separator == "\t" else _is_divided(first, separator)
        if divided and _names_text(first):
            return format
        raise _either(where, f"a table with {separator!r} between its columns", format)
    for separator, (first, *below) in tables.items():
        # A header needs no rows like it to be suspect, unless it is punctuated like a sentence.
        alike = len(first) == 1 or any(len(row) == len(first) for row in below)
        if _names_text(first) and (_is_divided(first, separator) or (below and alike)):
            raise _either(where, "a table's header", "csv")
    if len(top) > 1 and all(re.fullmatch(_JSON_STRING, line.strip()) for line in top):
        raise _either(where, "a JSON string, like the lines below", "jsonl")
    return "txt"


def _split(top: list[str], separator: str) -> list[list[str]]:
    rows = []
    with contextlib.suppress(csv.Error):  # a quote that prose leaves open makes one endless cell
        for row in csv.reader(top, delimiter=separator):
            rows.append(row)
    return rows or [[""]]


def _names_text(cells: list[str]) -> bool:
    return any(plain_name(cell) in USUAL_NAMES for cell in cells)


def _is_table(rows: list[list[str]], separator: str) -> bool:
    if len(rows) < 2 and separator != "\t":
        return False
    if 2 * sum(_is_divided(row, separator) for row in rows) > len(rows):
        return True
    if len(rows) < 3 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    return any(all(map(is_number, cells)) for cells in zip(*rows[1:], strict=True))


def _is_divided(cells: list[str], separator: str) -> bool:
    """Whether a separator stands as it does in tables, and not as it does in prose."""
    for before, after in itertools.pairwise(cell for cell in cells if cell.strip()):
        spaced = before[-1].isspace() or (after[0].isspace() and separator != "\t")
        if separator == "|" or not (spaced or _THOUSANDS.match(before[-1] + separator + after)):
            return True
    return False


def _either(where: str, what: str, format: str) -> InputError:
    return InputError(
        f"{where}: may be a sentence or {what}; give --format {format}, "
        "or --format txt to read each line as a sentence"
    )
