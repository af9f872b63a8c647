"""Data that a program holds: sentences, records, a dict of columns or a DataFrame.

Tables are recognised by their attributes, so that neither pandas nor its peers are imported.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import check_ordered, cleaned, is_table
from lvae_jax.data.data_file import is_data_file
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import check_distinct, plain_name, text_column, to_example
from lvae_jax.data.skipped import Rows, SkippedRow

_OPTION = "column="
_PANDAS_MISSING = ("NAType", "NaTType")


def read_objects(data: Any, column: str | None) -> Rows:
    """Rows are named by their place, counted from 1, whatever a DataFrame's index says."""
    if is_table(data):
        return _table(data, column)
    check_ordered(data, "data")
    items = iter(data)
    if not (first := list(itertools.islice(items, 1))):
        return iter(())
    items = itertools.chain(first, items)
    if isinstance(first[0], Mapping):
        return _records(items, column)
    if column is not None:
        raise InputError(f"{_OPTION} applies to a table or to records, not to a list of sentences")
    if isinstance(first[0], str) and is_data_file(first[0]):
        raise InputError(f"sentence 1: {first[0]} is a file; give one file as data, not in a list")
    return (
        Example(text, origin=f"sentence {n}") if text else SkippedRow(f"sentence {n}")
        for n, text in enumerate(cleaned(items), start=1)
    )


def holds_records(data: object) -> bool:
    return isinstance(data, Sequence) and len(data) > 0 and isinstance(data[0], Mapping)


def _table(table: Any, column: str | None) -> Iterator[Example]:
    # Arrow's `columns` are the arrays themselves.
    named_by = "column_names" if hasattr(table, "column_names") else "columns"
    keys = list(table if isinstance(table, Mapping) else getattr(table, named_by))
    names = _names(keys, "the table")
    text = text_column(names, column, "the table", _OPTION)
    columns = {name: _cells(table[key], name) for name, key in zip(names, keys, strict=True)}
    for name, cells in columns.items():
        if len(cells) != len(columns[text]):
            raise InputError(
                f"the table: {text} has {len(columns[text]):,} rows, but {name} has {len(cells):,}"
            )
    for number, row in enumerate(zip(*columns.values(), strict=True), start=1):
        yield to_example(dict(zip(names, map(_plain, row), strict=True)), text, f"row {number}")


def _cells(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or is_table(values):
        raise InputError(
            f"the table: {name} must be a list with a value for each row, "
            f"not {type(values).__name__}"
        )
    if getattr(values, "ndim", 1) < 2:  # a matrix is a column of vectors
        check_ordered(values, f"the table's {name}")
    return list(values)


def _records(records: Iterable[object], column: str | None) -> Iterator[Example]:
    for number, record in enumerate(records, start=1):
        where = f"record {number}"
        if not isinstance(record, Mapping):
            raise InputError(f"{where}: expected a dictionary, not {type(record).__name__}")
        if None in record:  # where csv.DictReader puts the rest of a row that is too long
            raise InputError(f"{where}: has more values than names")
        names = _names(record, where)
        column = text_column(names, column, where, _OPTION)  # the first record decides for all
        yield to_example(dict(zip(names, map(_plain, record.values()), strict=True)), column, where)


def _names(keys: Iterable[object], where: str) -> list[str]:
    names = [plain_name(str(key)) for key in keys]
    check_distinct(names, where)
    return names


def _plain(value: Any) -> Any:
    """As JSON would hold it, with None for each library's missing value."""
    if hasattr(value, "as_py"):  # Arrow
        value = value.as_py()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, bytes):  # left for `to_example` to refuse, if it is the text
        return value
    return None if type(value).__name__ in _PANDAS_MISSING else str(value)
