"""From what a user calls their data (a corpus, a file or a list) to examples."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.data import grammar
from lvae_jax.data.example import SPLITS, Example
from lvae_jax.data.splits import held_out_keys, split_key
from lvae_jax.data.text_files import clean, read_text_file

Data = PathLike | Iterable[str]

_FEWEST_TO_SPLIT = 100
_VALIDATION_SHARE, _MOST_FOR_VALIDATION = 0.05, 500


def _worldtree(split: str) -> list[Example]:
    from lvae_jax.data import worldtree  # TFDS is slow to import

    return worldtree.read(split)


CORPORA: dict[str, Callable[[str], list[Example]]] = {
    "grammar": grammar.generate,
    "worldtree": _worldtree,
}


def corpus_and_split(data: Data) -> tuple[str, str] | None:
    """For `worldtree:test` or `worldtree`, its name and split (empty if none is given)."""
    name, colon, split = data.partition(":") if isinstance(data, str) else ("", "", "")
    if name not in CORPORA:
        return None
    if colon and split not in SPLITS:
        raise unknown(f"split of {name}", split, SPLITS)
    return name, split


def read_examples(data: Data, default_split: str = "train") -> list[Example]:
    if corpus := corpus_and_split(data):
        return CORPORA[corpus[0]](corpus[1] or default_split)
    if isinstance(data, str | os.PathLike):
        return _read_file(os.fspath(data))
    examples = [Example(text) for text in clean_texts(data) if text]
    if not examples:
        raise InputError("the list of sentences is empty")
    return examples


def read_texts(data: Data, default_split: str = "train") -> list[str]:
    return [example.text for example in read_examples(data, default_split)]


def clean_texts(texts: Iterable[str]) -> list[str]:
    cleaned = []
    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise InputError(f"sentence {number}: expected text, not {type(text).__name__}")
        cleaned.append(clean(text, f"sentence {number}"))
    return cleaned


def training_and_validation(data: Data) -> tuple[list[str], list[str]]:
    """A corpus's own splits, or a file with a fixed part held out. A small file keeps all."""
    texts = read_texts(data)
    corpus = corpus_and_split(data)
    if corpus and corpus[1] != "validation":
        return texts, read_texts(f"{corpus[0]}:validation")
    distinct = len({split_key(text) for text in texts})
    if distinct < _FEWEST_TO_SPLIT:
        return texts, []
    held = held_out_keys(texts, min(int(distinct * _VALIDATION_SHARE), _MOST_FOR_VALIDATION))
    return (
        [text for text in texts if split_key(text) not in held],
        [text for text in texts if split_key(text) in held],
    )


def _read_file(name: str) -> list[Example]:
    path = Path(name).expanduser()
    if name != "-" and (path.is_dir() or not path.exists()):
        if path.is_dir() and name:
            raise InputError(f"{name}: is a folder; expected a .txt file or a corpus name")
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"{name}: no such file")
        raise unknown("corpus", name.partition(":")[0], CORPORA)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if suffix not in (".txt", ""):
        raise InputError(f"{name}: cannot read {suffix} files; use .txt with one sentence a line")
    return read_text_file(name)
