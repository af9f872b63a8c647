"""From a file's bytes to its text, in whichever encoding it was saved."""

import abc
import codecs
import re
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.files.raw import RawFile

_DOS_END_OF_FILE = "\x1a"
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


class _WrongEncoding(InputError):
    pass


class TextFile(abc.ABC):
    """Opening one checks all of it, which settles its encoding."""

    def __init__(self, file: RawFile) -> None:
        self._file = file
        self.label = file.label
        declared = _declared_encoding(next(file.blocks(), b""))
        self._encoding = declared or "utf-8"
        try:
            self._check()
        except _WrongEncoding:
            if declared or not _is_windows_1252(file):
                raise
            self._encoding = "cp1252"
            self._check()
            log.warning(f"{self.label}: not UTF-8, so it was read as Windows-1252")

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
        return _WrongEncoding(
            f"{where}: not valid {self._encoding.upper()}; save the file as UTF-8"
        )


def opening_text(file: RawFile) -> str:
    """The first block, decoded well enough to tell one format from another."""
    block = next(file.blocks(), b"")
    return block.decode(_declared_encoding(block) or "utf-8", "replace").replace("\ufeff", "")


def text_before(error: UnicodeDecodeError) -> str:
    """The part of a block that did decode."""
    return error.object[: error.start].decode(error.encoding, "ignore").replace("\ufeff", "")


def _declared_encoding(start: bytes) -> str | None:
    return next((name for mark, name in _BYTE_ORDER_MARKS if start.startswith(mark)), None)


def _is_windows_1252(file: RawFile) -> bool:
    """Not for damaged UTF-8, nor for the long runs of high bytes that other alphabets leave."""
    before = b""
    for block in file.blocks():
        data, before = before + block, block[-3:]
        if not data.decode("utf-8", "ignore").isascii() or re.search(rb"[\x80-\xff]{4}", data):
            return False
        if "\ufffd" in data.decode("cp1252", "replace"):
            return False
    return True
