"""From a file, in any encoding and with any line ends, to a stream of numbered lines."""

import codecs
import re
from collections.abc import Iterator

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import log
from lvae_jax.data.cleaning import MAX_LINE_CHARACTERS, check_length, check_printable
from lvae_jax.data.files.raw import RawFile

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE_BREAK = re.compile("\r\r\n|\r\n|[\r\n]")  # the first comes of converting twice


class _WrongEncoding(InputError):
    pass


class Lines:
    """Of a file, plain or gzipped, or of standard input for `-`. Opening it checks every line."""

    def __init__(self, name: str) -> None:
        self._file = RawFile(name)
        self.label = self._file.label
        self.skipped: set[int] = set()
        """The numbers of the lines that count as blank."""
        start = next(self._file.blocks(), b"")
        declared = next((name for mark, name in _BYTE_ORDER_MARKS if start.startswith(mark)), None)
        self._encoding = declared or "utf-8"
        try:
            self._check()
        except _WrongEncoding:
            if declared or not _is_windows_1252(self._file):
                raise
            self._encoding = "cp1252"
            self._check()
            log.warning(f"{self.label}: not UTF-8, so it was read as Windows-1252")

    def at(self, number: int) -> str:
        return f"{self.label}, line {number}"

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each line's number, from 1, and its text."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        number, rest = 0, ""
        for block, is_last in self._file.marked_blocks():
            try:
                text = rest + decoder.decode(block, is_last).replace("\ufeff", "")
            except UnicodeDecodeError as error:
                sound = rest + error.object[: error.start].decode(error.encoding, "ignore")
                raise _WrongEncoding(
                    f"{self.at(number + len(_LINE_BREAK.split(sound)))}: not valid "
                    f"{self._encoding.upper()}; save the file as UTF-8"
                ) from error
            if is_last:
                lines = _LINE_BREAK.split(text.rstrip("\x1a"))  # the DOS end-of-file mark
            else:  # a line break can be cut in two
                whole = text.removesuffix("\r").removesuffix("\r")
                *lines, rest = _LINE_BREAK.split(whole)
                rest += text[len(whole) :]
            for line in lines:
                number += 1
                yield number, "" if number in self.skipped else line
            if not is_last and len(rest) > MAX_LINE_CHARACTERS + 2:
                raise InputError(
                    f"{self.at(number + 1)}: longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters"
                )

    def _check(self) -> None:
        first = last = (0, "")
        for number, line in self:
            if len(line) > MAX_LINE_CHARACTERS or not line.isprintable():
                check_length(line, self.at(number))
                check_printable(line, self.at(number))
            if line.strip():
                last = number, line
                first = first if first[0] else last
        if first[1].startswith("```") and last[1].startswith("```"):  # pasted with its code fence
            self.skipped |= {first[0], last[0]}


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
