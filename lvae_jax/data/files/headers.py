"""Which row of a table is its header: the one that names the text. It shows the separator."""

import itertools
import re
from typing import NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_label
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.records import (
    TEXT_NAMES,
    USUAL_NAMES,
    no_text_column,
    plain_name,
    text_names,
)

MAX_ROWS_ABOVE_HEADER = 20
SEPARATORS = ",;\t|"

_FEWEST_WORDS_OF_NO_NAME = 4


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


Tops = dict[str, list[Row]]
"""For each separator, the first rows that are not blank."""


def find_header(tops: Tops, column: str | None, lines: Lines) -> tuple[str, Row] | None:
    """The separator and the header, if a row names the text and no row above it may be data."""
    if column is not None and column.isdecimal():
        return None
    found = (_header_naming(wanted, tops, column, lines) for wanted in text_names(column))
    return next(filter(None, found), None)


def numbered_column(rows: list[Row], column: str | None, lines: Lines) -> str:
    """In a table without a header, the name `column_N` of the text, given as that or as N."""
    width = common_width(rows)
    first, *below = (row for row in rows if len(row.cells) == width)
    where = lines.at(first.number)
    if not (given := re.fullmatch(r"(column_)?(\d{1,9})", column or "")):
        raise _no_header(first, below, column, lines)
    if not 1 <= (number := int(given[2])) <= width:
        raise InputError(f"{lines.label}: has columns 1 to {width}, not {number}")
    if not given[1]:
        if (name := plain_name(first.cells[number - 1])) in TEXT_NAMES:
            raise InputError(f"{where}: is a header, so give --column by name")
        if not _is_data(first, [row for row in below if row.cells != first.cells], number - 1):
            raise InputError(
                f"{where}: may be a header; if it is, give --column {name[:40]!r}, "
                f"and if it is not, --column column_{number}"
            )
    return f"column_{number}"


def common_width(rows: list[Row]) -> int:
    """The median, which neither a title nor a comma in some sentences can move."""
    widths = sorted(len(row.cells) for row in rows)
    return widths[len(widths) // 2] if widths else 0


def is_number(cell: str) -> bool:
    return re.fullmatch(r"\s*[+-]?\d+(?:[.,]\d+)?\s*", cell) is not None


def check_single_column(tops: Tops, header: Row, lines: Lines) -> None:
    """A lone "Sentences" over rows that all split alike is a title, not a header."""
    for separator, rows in tops.items():
        widths = [len(row.cells) for row in rows if row.number > header.number]
        if len(widths) > 1 and len(set(widths)) == 1 and widths[0] > 1:
            raise InputError(
                f"{lines.at(header.number)}: names one column, but every row below has "
                f"{widths[0]}, separated by {separator!r}; give --column, or put text in quotes"
            )


def _header_naming(
    wanted: tuple[str, ...], tops: Tops, column: str | None, lines: Lines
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
        fits = len(row.cells) == 1 or common_width(below) in (0, len(row.names), len(row.cells))
        return fits, row.filled, len(row.cells), -row.number

    if not candidates:
        return None
    separator, index = max(candidates, key=rank)
    *above, header = tops[separator][: index + 1]
    if column is not None:
        return separator, header
    if any(_may_be_header(row, header) for row in above):
        return None
    if not header.filled:
        _check_no_later_header(tops[separator][: MAX_ROWS_ABOVE_HEADER + 1], lines)
    return separator, header


def _may_be_header(above: Row, row: Row) -> bool:
    """If so, `row` may be data that happens to say "text". In one column, any title may be."""
    as_wide = len(above.cells) == len(row.cells)
    return not row.filled or above.filled == row.filled or (as_wide and above.filled > row.filled)


def _check_no_later_header(rows: list[Row], lines: Lines) -> None:
    """In one column, "Sentences", a blank row and "text" may be a title and a header."""
    for above, row in itertools.pairwise(rows):
        if row.number > above.number + 1 and not row.filled and row.names[0] in USUAL_NAMES:
            raise InputError(
                f"{lines.at(row.number)}: may be the header, or line {rows[0].number} may; "
                "name the header with --column"
            )


def _no_header(first: Row, below: list[Row], column: str | None, lines: Lines) -> InputError:
    problem = no_text_column(first.names, column, lines.at(first.number))
    named = ((row.number, name) for row in below for name in row.names if name in USUAL_NAMES)
    if column is None and (later := next(named, None)):
        return InputError(
            f"{problem} (line {later[0]} says {later[1]!r}, but may be a row and not the header)"
        )
    return InputError(f"{problem} (or by its number, if there is no header)")


def _is_data(first: Row, below: list[Row], text: int) -> bool:
    """Whether the first row is plainly like the rows below it, as a header is not."""
    sentence = first.cells[text].strip()
    words = len(sentence.split())
    if below and words < 2 and all(len(row.cells[text].split()) > 1 for row in below):
        return False
    alike = False
    for place, cell in enumerate(cell.strip() for cell in first.cells):
        others = [x for row in below if as_label(x := row.cells[place].strip())]
        if place == text or not as_label(cell):
            continue
        if others and all(map(is_number, others)) and not is_number(cell):
            return False
        alike = alike or is_number(cell) or cell in others
    return alike or (words >= _FEWEST_WORDS_OF_NO_NAME and not sentence.endswith(("?", ":")))
