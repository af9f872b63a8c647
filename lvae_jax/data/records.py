"""From rows of named values to examples: which value is the text, and what else is kept.

The rows come from a file's reader, or from what a program holds: sentences, records, a dict of
columns or a DataFrame. Tables are recognised by their attributes, so pandas is never imported.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.data.cleaning import check_ordered, check_printable, clean, clean_texts, is_table
from lvae_jax.data.data_file import is_data_file
from lvae_jax.data.example import Example, ExampleRows, SkippedRow

TEXT_NAMES = ("text", "sentence", "texts", "sentences")
LAST_RESORT_NAMES = ("gloss", "definition", "conclusion")
USUAL_NAMES = (*TEXT_NAMES, *LAST_RESORT_NAMES)

_OPTION = "column="
_PANDAS_MISSING = ("NAType", "NaTType")


def normalize_name(name: str) -> str:
    """A column's name without differences of case, accents' form or spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def text_names(column: str | None) -> list[tuple[str, ...]]:
    """The names that the text may have, best first, in groups to be tried one after another."""
    return [TEXT_NAMES, LAST_RESORT_NAMES] if column is None else [(normalize_name(column),)]


def text_column(
    names: Collection[str], column: str | None, where: str, option: str = "--column"
) -> str:
    """The name of the column that holds the text: `column`, or else the first usual name."""
    for name in itertools.chain(*text_names(column)):
        if name in names:
            return name
    raise no_text_column(names, column, where, option)


def no_text_column(
    names: Collection[str], column: str | None, where: str, option: str = "--column"
) -> InputError:
    shown = [name[:40] for name in names if name][:12]
    if column is not None:
        return InputError(f"{where}: {unknown('column', column, shown)}")
    return InputError(
        f"{where}: cannot tell which column is the text (found {', '.join(shown) or 'none'}); "
        f"name it with {option}"
    )


def check_distinct(names: Sequence[str], where: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{where}: two columns are named {name!r}")
        seen.add(name)


def to_example(values: Mapping[str, Any], column: str, where: str) -> Example:
    """Every other value becomes an annotation. `roles` must have one tag a word."""
    if not isinstance(raw := values[column], str):
        raise InputError(f"{where}: {column} must be text, not {str(raw)[:40]}")
    check_printable(raw, where)
    if not (text := clean(raw, where)):
        raise InputError(f"{where}: {column} is empty")
    annotations = {
        "text_column" if name == "text" else name: clean(x, where) if isinstance(x, str) else x
        for name, x in values.items()
        if name != column
    }
    if roles := annotations.pop("roles", None):
        annotations["roles"] = _roles(roles, len(text.split()), where)
    return Example(text, dict(sorted(annotations.items())), where)


def _roles(value: Any, words: int, where: str) -> list[str]:
    # In a cell: tags with spaces or commas between them, or a list as pandas writes it.
    tags = re.findall(r"[^\s,\[\]'\"]+", value) if isinstance(value, str) else value
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise InputError(f"{where}: roles must be a list of tags, one a word")
    if len(tags) != words:
        raise InputError(f"{where}: {words} words but {len(tags)} roles; give one tag a word")
    return tags


def read_objects(data: Any, column: str | None) -> ExampleRows:
    """Reads sentences, records or a table. Errors count rows from 1, whatever the index says."""
    if is_table(data):
        return _table(data, column)
    check_ordered(data, "data")
    items = iter(data)
    if not (first := list(itertools.islice(items, 1))):
        return iter(())
    items = itertools.chain(first, items)
    if isinstance(first[0], Mapping | Example):
        return _records(items, column)
    if column is not None:
        raise InputError(f"{_OPTION} applies to a table or to records, not to a list of sentences")
    if isinstance(first[0], str) and is_data_file(first[0]):
        raise InputError(f"sentence 1: {first[0]} is a file; give one file as data, not in a list")
    return (
        Example(text, origin=f"sentence {n}") if text else SkippedRow(f"sentence {n}")
        for n, text in enumerate(clean_texts(items), start=1)
    )


def is_record_list(data: object) -> bool:
    return isinstance(data, Sequence) and len(data) > 0 and isinstance(data[0], Mapping | Example)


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
        yield to_example(
            dict(zip(names, map(_json_value, row), strict=True)), text, f"row {number}"
        )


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
    for number, given in enumerate(records, start=1):
        where, record = f"record {number}", given.to_json() if isinstance(given, Example) else given
        if not isinstance(record, Mapping):
            raise InputError(f"{where}: expected a dictionary, not {type(record).__name__}")
        if None in record:  # where csv.DictReader puts the rest of a row that is too long
            raise InputError(f"{where}: has more values than names")
        names = _names(record, where)
        column = text_column(names, column, where, _OPTION)  # the first record decides for all
        yield to_example(
            dict(zip(names, map(_json_value, record.values()), strict=True)), column, where
        )


def _names(keys: Iterable[object], where: str) -> list[str]:
    names = [normalize_name(str(key)) for key in keys]
    check_distinct(names, where)
    return names


def _json_value(value: Any) -> Any:
    """The value as JSON would hold it, with None for each library's missing value."""
    if hasattr(value, "as_py"):  # Arrow
        value = value.as_py()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, bytes):  # left for `to_example` to refuse, if it is the text
        return value
    return None if type(value).__name__ in _PANDAS_MISSING else str(value)
