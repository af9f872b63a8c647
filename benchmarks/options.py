"""Checks of the benchmarks' options, which fail before anything is started."""

import argparse
from pathlib import Path

from lvae_jax.base.errors import InputError


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def checked_data(name: str) -> str:
    """A corpus's name, or a file's absolute path."""
    from lvae_jax.data.sources import corpus_and_split, read_texts

    if name == "-":
        raise argparse.ArgumentTypeError("several processes read the data, so it cannot be piped")
    try:
        read_texts(name)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    file = Path(name).expanduser()
    return str(file.resolve()) if file.exists() and not corpus_and_split(name) else name
