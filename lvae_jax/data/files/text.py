"""From a file's bytes to its text, in the encoding that its byte-order mark or the user gives."""

import abc
import codecs
from collections.abc import Iterator

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.data.files.raw import RawFile

_DOS_END_OF_FILE = "\x1a"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


class TextFile(abc.ABC):
    """Opening one checks all of it."""

    def __init__(self, file: RawFile) -> None:
        self._file = file
        self.label = file.label
        self._encoding = _encoding_of(file)
        try:
            self._check()
        except UnicodeError as error:  # without a place, as from UTF-16 that lacks its mark
            raise InputError(f"{self.label}: {first_line(error)}; check --encoding") from error

    @abc.abstractmethod
    def _check(self) -> None:
        """Reads to the end, and raises `_wrong_encoding` where decoding fails."""

    def _decoded(self) -> Iterator[tuple[str, bool]]:
        """Each block's text, and whether it is the last."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        for block, is_last in self._file.marked_blocks():
            text = decoder.decode(block, is_last).replace("\ufeff", "")
            yield text.rstrip(_DOS_END_OF_FILE) if is_last else text, is_last

    def _wrong_encoding(self, where: str) -> InputError:
        return InputError(
            f"{where}: not valid {self._encoding.upper()}; save the file as UTF-8, or name its "
            "encoding, as in --encoding cp1252 (Western European) or cp1250 (Central European)"
        )


def opening_text(file: RawFile) -> str:
    """The first block, decoded well enough to tell one format from another."""
    block = next(file.blocks(), b"")
    return block.decode(_encoding_of(file), "replace").replace("\ufeff", "")


def text_before(error: UnicodeDecodeError) -> str:
    """The part of a block that did decode."""
    return error.object[: error.start].decode(error.encoding, "ignore").replace("\ufeff", "")


def _encoding_of(file: RawFile) -> str:
    start = next(file.blocks(), b"")
    marked = (name for mark, name in _BYTE_ORDER_MARKS if start.startswith(mark))
    return next(marked, file.encoding or "utf-8")
