"""Reads a user's file by its suffix."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import clean
from lvae_jax.data.example import Example
from lvae_jax.data.files.conllu import read_conllu
from lvae_jax.data.files.json_array import read_json
from lvae_jax.data.files.json_lines import read_json_lines
from lvae_jax.data.files.lines import Lines
from lvae_jax.data.files.raw import RawFile
from lvae_jax.data.files.tables import read_table

SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".conllu")
WITH_COLUMNS = (".csv", ".tsv", ".json", ".jsonl")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def suffix_of(name: str) -> str:
    """A name without one, and `-` for standard input, mean plain text."""
    return Path(name.lower().removesuffix(".gz")).suffix or ".txt"


def read_file(name: str, column: str | None = None) -> Iterator[Example]:
    suffix = suffix_of(name)
    if suffix not in SUFFIXES:
        raise InputError(f"{name}: cannot read {suffix} files, only {', '.join(SUFFIXES)}")
    if column is not None and suffix not in WITH_COLUMNS:
        raise InputError(f"{name}: --column applies only to {', '.join(WITH_COLUMNS)} files")
    file = RawFile(name, long_lines=suffix == ".json")
    if suffix in _SEPARATORS:
        found = read_table(Lines(file), column, _SEPARATORS[suffix])
    elif suffix == ".json":
        found = read_json(file, column)
    elif suffix == ".jsonl":
        found = read_json_lines(Lines(file), column)
    else:
        found = read_conllu(Lines(file)) if suffix == ".conllu" else _read_plain(Lines(file))
    if (first := next(found, None)) is None:
        raise InputError(f"{file.label}: is empty; it holds no sentence")
    return itertools.chain([first], found)


def _read_plain(lines: Lines) -> Iterator[Example]:
    for number, line in lines:
        for part in re.split("[\x85\u2028\u2029]", line):  # Unicode's own line ends
            if sentence := clean(part, where := lines.at(number)):
                yield Example(sentence, origin=where)
