"""From what a user calls their data (a corpus, a file, a table or a list) to examples."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.data.cleaning import is_table
from lvae_jax.data.corpora.catalog import CORPORA, read_corpus, split_names
from lvae_jax.data.data_file import DataFile, is_file
from lvae_jax.data.example import Example
from lvae_jax.data.files.read import file_has_columns, read_file
from lvae_jax.data.in_memory import holds_records, read_objects
from lvae_jax.data.other_tfds import TfdsName
from lvae_jax.data.skipped import without_skipped


class DataFrame(Protocol):
    """Of pandas or Polars, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


Data = PathLike | Iterable[str] | Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame


def corpus_and_split(data: Data) -> tuple[str, str] | None:
    """For `worldtree:test` or `worldtree`, its name and split (empty if none is given)."""
    name, colon, split = data.partition(":") if isinstance(data, str) else ("", "", "")
    if name not in CORPORA:
        return None
    if colon and split not in split_names(name):
        raise unknown(f"split of {name}", split, split_names(name))
    if not colon and is_file(name):
        raise InputError(f"{name}: is both a file and a corpus; write ./{name} or {name}:SPLIT")
    return name, split


def data_name(data: object, otherwise: str = "the list") -> str:
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    return "the table" if is_table(data) else otherwise


def has_columns(data: Data) -> bool:
    if TfdsName.parse(data) or is_table(data) or holds_records(data):
        return True
    if not isinstance(data, str | os.PathLike) or corpus_and_split(data):
        return False
    return file_has_columns(_existing(data))


def stream_examples(
    data: Data, default_split: str = "train", column: str | None = None, *, aligned: bool = False
) -> Iterator[Example]:
    """`column` names the text column of a file, a table, records or a `tfds:` data set.

    `aligned` is for a caller whose results are matched with the rows by position. A blank row is
    then refused, where otherwise it is skipped and counted.
    """
    column = None if column is None else str(column)  # a DataFrame's may be a number
    if tfds_name := TfdsName.parse(data):
        return without_skipped(tfds_name.examples(default_split, column), aligned=aligned)
    if corpus := corpus_and_split(data):
        if column is not None:
            raise InputError("--column applies to files and tables, not to a corpus")
        return iter(read_corpus(corpus[0], corpus[1] or default_split))
    if isinstance(data, str | os.PathLike):
        return read_file(_existing(data), column, aligned=aligned)
    examples = without_skipped(read_objects(data, column), aligned=aligned)
    if (first := next(examples, None)) is None:
        raise InputError(f"{data_name(data, 'the list of sentences')} is empty")
    return itertools.chain([first], examples)


def read_examples(
    data: Data, default_split: str = "train", column: str | None = None, limit: int | None = None
) -> list[Example]:
    return list(itertools.islice(stream_examples(data, default_split, column), limit))


def read_texts(
    data: Data, default_split: str = "train", column: str | None = None, limit: int | None = None
) -> list[str]:
    examples = itertools.islice(stream_examples(data, default_split, column), limit)
    return [example.text for example in examples]


def own_validation(data: Data) -> str | None:
    """The name of the validation split that goes with this training data, if there is one."""
    if tfds_name := TfdsName.parse(data):
        return tfds_name.validation()
    corpus = corpus_and_split(data)
    return f"{corpus[0]}:validation" if corpus and corpus[1] != "validation" else None


def _existing(data: PathLike) -> DataFile:
    name = os.fspath(data)
    if name == "-" or is_file(name):
        return data if isinstance(data, DataFile) else DataFile(name)
    path = Path(name)
    if os.path.isdir(os.path.expanduser(name)):
        raise InputError(f"{name}: is a folder; expected a file or a corpus name")
    if isinstance(data, DataFile) and name.partition(":")[0] in (*CORPORA, "tfds"):
        raise InputError(f"{name}: --format and --encoding apply to files, not to a corpus")
    if path.suffix or len(path.parts) > 1 or not isinstance(data, str):
        raise InputError(f"{name}: no such file")
    raise unknown("corpus", name.partition(":")[0], CORPORA)
