"""From what a user calls their data (a corpus, a file or a list) to examples."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.data.cleaning import clean_texts
from lvae_jax.data.corpora.catalog import CORPORA, read_corpus
from lvae_jax.data.example import SPLITS, Example
from lvae_jax.data.files.read import WITH_COLUMNS, read_file, suffix_of
from lvae_jax.data.splits import hold_out, split_key

Data = PathLike | Iterable[str]

_FEWEST_TO_SPLIT = 100
_VALIDATION_SHARE, _MOST_FOR_VALIDATION = 0.05, 500


def corpus_and_split(data: Data) -> tuple[str, str] | None:
    """For `worldtree:test` or `worldtree`, its name and split (empty if none is given)."""
    name, colon, split = data.partition(":") if isinstance(data, str) else ("", "", "")
    if name not in CORPORA:
        return None
    if colon and split not in SPLITS:
        raise unknown(f"split of {name}", split, SPLITS)
    return name, split


def has_columns(data: Data) -> bool:
    return isinstance(data, str | os.PathLike) and suffix_of(os.fspath(data)) in WITH_COLUMNS


def read_examples(
    data: Data, default_split: str = "train", column: str | None = None
) -> Sequence[Example]:
    """`column` names the text column of a file."""
    corpus = corpus_and_split(data)
    if not corpus and isinstance(data, str | os.PathLike):
        return read_file(_existing(os.fspath(data)), column)
    if column is not None:
        raise InputError("--column applies to files, not to a corpus or a list")
    if corpus:
        return read_corpus(corpus[0], corpus[1] or default_split)
    assert not isinstance(data, os.PathLike)
    examples = [Example(text) for text in clean_texts(data) if text]
    if not examples:
        raise InputError("the list of sentences is empty")
    return examples


def read_texts(
    data: Data, default_split: str = "train", column: str | None = None, limit: int | None = None
) -> list[str]:
    examples = read_examples(data, default_split, column)
    return [example.text for example in (examples if limit is None else examples[:limit])]


def training_and_validation(data: Data, column: str | None = None) -> tuple[list[str], list[str]]:
    """A corpus's own splits, or a file with a fixed part held out. A small file keeps all."""
    texts = read_texts(data, column=column)
    corpus = corpus_and_split(data)
    if corpus and corpus[1] != "validation":
        return texts, read_texts(f"{corpus[0]}:validation")
    distinct = len({split_key(text) for text in texts})
    if distinct < _FEWEST_TO_SPLIT:
        return texts, []
    return hold_out(texts, min(int(distinct * _VALIDATION_SHARE), _MOST_FOR_VALIDATION), str)


def _existing(name: str) -> str:
    path = Path(name).expanduser()
    if name != "-" and (path.is_dir() or not path.exists()):
        if path.is_dir() and name:
            raise InputError(f"{name}: is a folder; expected a file or a corpus name")
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{name}: no such file")
        raise unknown("corpus", name.partition(":")[0], CORPORA)
    return name
