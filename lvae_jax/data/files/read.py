"""Reads a user's file in the format that they, its suffix or its first lines give."""

import itertools
import os
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import clean
from lvae_jax.data.data_file import FORMATS, DataFile, suffix_of
from lvae_jax.data.example import Example
from lvae_jax.data.files.conllu import read_conllu
from lvae_jax.data.files.json_array import read_json
from lvae_jax.data.files.json_lines import read_json_lines
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.raw import RawFile
from lvae_jax.data.files.sniffing import sniff_format
from lvae_jax.data.files.tables import read_table
from lvae_jax.data.skipped import Rows, SkippedRow, without_skipped

_WITH_COLUMNS = ("csv", "tsv", "json", "jsonl")
_SEPARATORS = {"csv": ",", "tsv": "\t"}


def read_file(source: DataFile, column: str | None, *, aligned: bool) -> Iterator[Example]:
    name = os.fspath(source)
    if (format := source.format or suffix_of(name)) not in FORMATS:
        raise InputError(
            f"{name}: cannot read .{format} files; if it holds {', '.join(FORMATS[:-1])} or "
            f"{FORMATS[-1]}, say which with --format"
        )
    file = RawFile(name, source.encoding, long_lines=format == "json")
    if format == "json":
        rows: Rows = read_json(file, column)
    else:
        lines = Lines(file)
        if format == "txt" and source.format is None:
            format = sniff_format(lines, column)
        rows = _read_lines(lines, format, column)
    found = without_skipped(rows, aligned=aligned)
    if (first := next(found, None)) is None:
        raise InputError(f"{file.label}: is empty; it holds no sentence")
    return itertools.chain([first], found)


def file_has_columns(source: DataFile) -> bool:
    name = os.fspath(source)
    format = source.format or suffix_of(name)
    # A pipe is not looked into, since it can be read only once.
    if format == "txt" and source.format is None and os.path.isfile(os.path.expanduser(name)):
        lines = Lines(RawFile(name, source.encoding))
        try:
            format = sniff_format(lines, None)
        except InputError:  # it may be a table, and a column would settle that
            return True
    return format in _WITH_COLUMNS


def _read_lines(lines: Lines, format: str, column: str | None) -> Rows:
    if column is not None and format not in _WITH_COLUMNS:
        raise InputError(
            f"{lines.label}: --column applies only to {', '.join(_WITH_COLUMNS)}, not to {format}"
        )
    if format in _SEPARATORS:
        return read_table(lines, column, _SEPARATORS[format])
    if format == "jsonl":
        return read_json_lines(lines, column)
    return read_conllu(lines) if format == "conllu" else _read_plain(lines)


def _read_plain(lines: Lines) -> Rows:
    for number, line in lines:
        if sentence := clean(line, where := lines.at(number)):
            yield Example(sentence, origin=where)
        elif number not in lines.skipped:
            yield SkippedRow(where)
