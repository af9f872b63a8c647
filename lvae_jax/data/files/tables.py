"""CSV and TSV files. The header is the row that names the text, and it shows the separator."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.records import (
    TEXT_NAMES,
    check_distinct,
    no_text_column,
    plain_name,
    text_column,
    text_names,
    to_example,
)

MAX_ROWS_ABOVE_HEADER = 20

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x01"  # cannot occur, so a whole line is one cell


class Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """Without the empty cells that spreadsheets leave at the end."""
        names = [plain_name(cell) for cell in self.cells]
        while names and not names[-1]:
            names.pop()
        return names

    @property
    def filled(self) -> int:
        """Cells that hold something, but for the first, which is empty over an index."""
        return sum(map(bool, self.names[1:]))


def read_table(lines: Lines, column: str | None, usual: str) -> Iterator[Example]:
    """`usual` is the separator that the file's suffix suggests."""
    number, first = next(((number, line) for number, line in lines if line.strip()), (0, ""))
    separators = usual + _SEPARATORS.replace(usual, "")
    if declared := re.fullmatch(r'"?sep=([^"\s]|\t)"?', first):  # Excel's own hint
        lines.skipped.add(number)
        separators = declared[1]
    tops = {separator: _top(lines, separator) for separator in separators}
    if not any(tops.values()):
        return
    if found := _find_header(tops, column):
        separator, header = found
        names = [name or f"column_{index}" for index, name in enumerate(header.names, start=1)]
    else:
        separator = max(tops, key=lambda key: _common_width(tops[key]))
        header, names, column = _without_header(tops[separator], column, lines)
    check_distinct(names, lines.at(header.number))
    text = text_column(names, column, lines.label)
    if len(header.cells) == 1:
        _check_single_column(tops, header, lines)
        separator = separator if separator == "\t" else _NO_SEPARATOR

    for row in _body(lines, separator, header):
        width = len(row.cells)
        if width not in (len(names), len(header.cells)) or len(row.names) > len(names):
            raise InputError(
                f"{lines.at(row.number)}: {width} cells, but the table has {len(names)} columns"
                + ("; put quotes round text that holds the separator" if width > len(names) else "")
            )
        if row.names != header.names:  # joined files repeat their header
            yield to_example(dict(zip(names, row.cells, strict=False)), text, lines.at(row.number))


def _rows(
    lines: Lines, separator: str, after: int = 0, *, quoted: bool = True, strict: bool = True
) -> Iterator[Row]:
    """The rows below line `after` that are not blank."""
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for _, line in itertools.islice(lines, after, None)),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    number = after + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(number, cells)
            number = after + reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{lines.at(number)}: a quote is not closed where its cell ends ({error}); "
                'write a quote inside a quoted cell as ""'
            ) from error


def _top(lines: Lines, separator: str) -> list[Row]:
    rows = _rows(lines, separator, strict=False)
    return list(itertools.islice(rows, 2 * MAX_ROWS_ABOVE_HEADER))


def _body(lines: Lines, separator: str, header: Row) -> Iterator[Row]:
    """Spreadsheets quote tab-separated cells, but most programs leave quotes in them as text."""
    if separator == "\t":
        literal = functools.partial(_rows, lines, separator, header.number, quoted=False)
        cells = (cell.strip() for row in literal() for cell in row.cells)
        unquotable = any(c.startswith('"') and not re.fullmatch('"([^"]|"")*"', c) for c in cells)
        if unquotable and all(len(row.cells) == len(header.cells) for row in literal()):
            return literal()
    return _rows(lines, separator, header.number)


def _common_width(rows: list[Row]) -> int:
    """The median, which neither a title nor a comma in some sentences can move."""
    widths = sorted(len(row.cells) for row in rows)
    return widths[len(widths) // 2] if widths else 0


def _find_header(tops: dict[str, list[Row]], column: str | None) -> tuple[str, Row] | None:
    if column is not None and column.isdecimal():
        return None
    found = (_header_naming(wanted, tops, column) for wanted in text_names(column))
    return next(filter(None, found), None)


def _header_naming(
    wanted: tuple[str, ...], tops: dict[str, list[Row]], column: str | None
) -> tuple[str, Row] | None:
    candidates = [
        (separator, index)
        for separator, rows in tops.items()
        for index, row in enumerate(rows[: MAX_ROWS_ABOVE_HEADER + 1])
        if any(name in wanted for name in row.names)
    ]

    def rank(candidate: tuple[str, int]) -> tuple[int, ...]:
        # A title or a row of group names may say "Text" too, but fills fewer cells.
        row, *below = tops[candidate[0]][candidate[1] :]
        fits = len(row.cells) == 1 or _common_width(below) in (0, len(row.names), len(row.cells))
        return fits, row.filled, len(row.cells), wanted[0] in row.names

    if not candidates:
        return None
    separator, index = max(candidates, key=rank)
    *above, header = tops[separator][: index + 1]
    if column is None and any(0 < header.filled == row.filled for row in above):
        return None  # that row may be the header, and this one data that happens to say "text"
    return separator, header


def _without_header(
    rows: list[Row], column: str | None, lines: Lines
) -> tuple[Row, list[str], str]:
    """For a `column` given by number. The header returned is a blank one above the first line."""
    width = _common_width(rows)
    first = next(row for row in rows if len(row.cells) == width)
    if column is None or not column.isdecimal():
        problem = no_text_column(first.names, column, lines.at(first.number))
        raise InputError(f"{problem} (or by its number, if there is no header)")
    if not 1 <= int(column) <= width:
        raise InputError(f"{lines.label}: has columns 1 to {width}, not {column}")
    if plain_name(first.cells[int(column) - 1]) in TEXT_NAMES:
        raise InputError(f"{lines.at(first.number)}: is a header, so give --column by name")
    names = [f"column_{index}" for index in range(1, width + 1)]
    return Row(0, [""] * width), names, names[int(column) - 1]


def _check_single_column(tops: dict[str, list[Row]], header: Row, lines: Lines) -> None:
    """A lone "Sentences" over rows that all split alike is a title, not a header."""
    for separator, rows in tops.items():
        widths = [len(row.cells) for row in rows if row.number > header.number]
        if len(widths) > 1 and len(set(widths)) == 1 and widths[0] > 1:
            raise InputError(
                f"{lines.at(header.number)}: names one column, but every row below has "
                f"{widths[0]}, separated by {separator!r}; give --column, or put text in quotes"
            )
