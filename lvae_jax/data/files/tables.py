"""CSV and TSV files."""

import csv
import functools
import itertools
import re
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.data.files.headers import (
    MAX_ROWS_ABOVE_HEADER,
    SEPARATORS,
    Row,
    check_single_column,
    common_width,
    find_header,
    numbered_column,
)
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.records import check_distinct, text_column, to_example
from lvae_jax.data.skipped import Rows, SkippedRow

_NO_SEPARATOR = "\x01"  # cannot occur, so a whole line is one cell


def read_table(lines: Lines, column: str | None, usual: str) -> Rows:
    """`usual` is the separator that the file's suffix suggests."""
    number, first = next(((number, line) for number, line in lines if line.strip()), (0, ""))
    separators = usual + SEPARATORS.replace(usual, "")
    if declared := re.fullmatch(r'"?sep=([^"\s]|\t)"?', first):  # Excel's own hint
        lines.skipped.add(number)
        separators = declared[1]
    tops = {separator: _top(lines, separator) for separator in separators}
    if not any(tops.values()):
        return
    if found := find_header(tops, column, lines):
        separator, header = found
        given = header.names
    else:  # a blank header above the first line stands in
        separator = max(tops, key=lambda key: common_width(tops[key]))
        column = numbered_column(tops[separator], column, lines)
        header = Row(0, given := [""] * common_width(tops[separator]))
    names = [name or f"column_{index}" for index, name in enumerate(given, start=1)]
    check_distinct(names, lines.at(header.number))
    text = text_column(names, column, lines.label)
    if single := len(header.cells) == 1:
        check_single_column(tops, header, lines)
        separator = separator if separator == "\t" else _NO_SEPARATOR

    for row in _body(lines, separator, header):
        width, where = len(row.cells), lines.at(row.number)
        if not row.names and not (single and width == 1):  # that one is an empty text, in quotes
            # Among several columns, a line without separators is no row to any CSV reader.
            if (single or width) and row.number not in lines.skipped:
                yield SkippedRow(where)
        elif width not in (len(names), len(header.cells)) or len(row.names) > len(names):
            raise InputError(
                f"{where}: {width} cells, but the table has {len(names)} columns"
                + ("; put quotes round text that holds the separator" if width > len(names) else "")
            )
        elif header.filled and row.names == header.names:  # as in files that were joined
            yield SkippedRow(where, "repeats the header")
        else:
            yield to_example(dict(zip(names, row.cells, strict=False)), text, where)


def _rows(
    lines: Lines, separator: str, after: int = 0, *, quoted: bool = True, strict: bool = True
) -> Iterator[Row]:
    """The rows below line `after`. A blank line has no cells."""
    below = (line for _, line in itertools.islice(lines, after, None))
    reader = csv.reader(
        (line.rstrip(" " if line.strip() or separator in line else None) + "\n" for line in below),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    number = after + 1
    try:
        for cells in reader:
            yield Row(number, cells)
            number = after + reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(
                f"{lines.at(number)}: a quote is not closed where its cell ends ({error}); "
                'write a quote inside a quoted cell as ""'
            ) from error


def _top(lines: Lines, separator: str) -> list[Row]:
    rows = (row for row in _rows(lines, separator, strict=False) if row.names)
    return list(itertools.islice(rows, 2 * MAX_ROWS_ABOVE_HEADER))


def _body(lines: Lines, separator: str, header: Row) -> Iterator[Row]:
    """Spreadsheets quote tab-separated cells, but most programs leave quotes in them as text."""
    if separator == "\t":
        literal = functools.partial(_rows, lines, separator, header.number, quoted=False)
        cells = (cell.strip() for row in literal() for cell in row.cells)
        unquotable = any(c.startswith('"') and not re.fullmatch('"([^"]|"")*"', c) for c in cells)
        widths = (len(row.cells) for row in literal() if row.names)
        if unquotable and all(width == len(header.cells) for width in widths):
            return literal()
    return _rows(lines, separator, header.number)
