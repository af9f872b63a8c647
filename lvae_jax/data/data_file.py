"""A file of data, with what its name does not say about it."""

import dataclasses
import io
import os
from pathlib import Path

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike

FORMATS = ("txt", "csv", "tsv", "json", "jsonl", "conllu")


@dataclasses.dataclass(frozen=True)
class DataFile:
    """A path with its format or its encoding, accepted wherever data goes.

    Args:
        path: The file, or `-` for standard input.
        format: `txt`, `csv`, `tsv`, `json`, `jsonl` or `conllu`. By default the suffix decides.
        encoding: Any of Python's text encodings, such as `cp1250`. By default the file is UTF-8,
            or what its byte-order mark says.

    Example:
        ```python
        lvae.evaluate(model, lvae.DataFile("train.pl", format="txt", encoding="cp1250"))
        ```
    """

    path: PathLike
    format: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InputError(f"DataFile: expected a path, not {type(self.path).__name__}")
        if self.format is not None and self.format not in FORMATS:
            raise unknown("format", str(self.format), FORMATS)
        if self.encoding is not None:
            try:  # unlike codecs.lookup, this refuses codecs that are not for text, such as zip
                io.TextIOWrapper(io.BytesIO(), self.encoding).read()
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"unknown encoding {self.encoding!r}; give a name such as cp1252 or shift_jis"
                ) from error

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)


def suffix_of(name: str) -> str:
    """The suffix without its dot or a final `.gz`. A name with none, such as `-`, gives `txt`."""
    return Path(name.lower().removesuffix(".gz")).suffix[1:] or "txt"


def is_file(name: str) -> bool:
    """Whether a file or a pipe of this name exists. False for a name that no file could have."""
    path = name if "\0" in name else os.path.expanduser(name)
    return os.path.exists(path) and not os.path.isdir(path)


def is_data_file(name: str) -> bool:
    """Whether it is an existing file whose name ends in one of the formats."""
    return "." in name and suffix_of(name) in FORMATS and is_file(name)
