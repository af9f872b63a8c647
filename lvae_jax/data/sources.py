"""From what a user calls their data (a corpus, a file or a list) to examples."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.data.cleaning import cleaned
from lvae_jax.data.corpora.catalog import CORPORA, read_corpus, split_names
from lvae_jax.data.example import Example
from lvae_jax.data.files.read import WITH_COLUMNS, read_file, suffix_of
from lvae_jax.data.other_tfds import TfdsName

Data = PathLike | Iterable[str]


def corpus_and_split(data: Data) -> tuple[str, str] | None:
    """For `worldtree:test` or `worldtree`, its name and split (empty if none is given)."""
    name, colon, split = data.partition(":") if isinstance(data, str) else ("", "", "")
    if name not in CORPORA:
        return None
    if colon and split not in split_names(name):
        raise unknown(f"split of {name}", split, split_names(name))
    return name, split


def data_name(data: object, otherwise: str = "the list") -> str:
    return os.fspath(data) if isinstance(data, str | os.PathLike) else otherwise


def has_columns(data: Data) -> bool:
    is_table = isinstance(data, str | os.PathLike) and suffix_of(os.fspath(data)) in WITH_COLUMNS
    return is_table or TfdsName.parse(data) is not None


def stream_examples(
    data: Data, default_split: str = "train", column: str | None = None
) -> Iterator[Example]:
    """`column` names the text column of a file or of a `tfds:` data set."""
    if tfds_name := TfdsName.parse(data):
        return tfds_name.examples(default_split, column)
    corpus = corpus_and_split(data)
    if not corpus and isinstance(data, str | os.PathLike):
        return read_file(_existing(os.fspath(data)), column)
    if column is not None:
        raise InputError("--column applies to files, not to a corpus or a list")
    if corpus:
        return iter(read_corpus(corpus[0], corpus[1] or default_split))
    assert not isinstance(data, os.PathLike)
    return _listed(data)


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


def _listed(texts: Iterable[str]) -> Iterator[Example]:
    examples = (Example(text) for text in cleaned(texts) if text)
    if (first := next(examples, None)) is None:
        raise InputError("the list of sentences is empty")
    return itertools.chain([first], examples)


def _existing(name: str) -> str:
    path = Path(name).expanduser()
    if name != "-" and (path.is_dir() or not path.exists()):
        if path.is_dir() and name:
            raise InputError(f"{name}: is a folder; expected a file or a corpus name")
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{name}: no such file")
        raise unknown("corpus", name.partition(":")[0], CORPORA)
    return name
