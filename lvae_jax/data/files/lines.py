"""From a file, in any encoding and with any line ends, to numbered lines."""

import codecs
import gzip
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import log
from lvae_jax.data.cleaning import check_length, check_printable

MAX_FILE_BYTES = 256 << 20

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE_BREAK = re.compile("\r\r\n|\r\n|[\r\n]")  # the first comes of converting twice


class Lines(NamedTuple):
    label: str
    """What messages call the file."""
    texts: list[str]

    def at(self, number: int) -> str:
        return f"{self.label}, line {number}"


def read_lines(name: str) -> Lines:
    """Of a file, plain or gzipped, or of standard input for `-`."""
    label = "standard input" if name == "-" else name
    text = _decode(_read_bytes(name, label), label).rstrip("\x1a")  # the DOS end-of-file mark
    lines = Lines(label, _LINE_BREAK.split(text.replace("\ufeff", "")))
    for number, line in enumerate(lines.texts, start=1):
        check_length(line, lines.at(number))
        check_printable(line, lines.at(number))
    filled = [index for index, line in enumerate(lines.texts) if line.strip()]
    ends = filled[:1] + filled[-1:]
    if all(lines.texts[index].startswith("```") for index in ends):  # pasted with its code fence
        for index in ends:
            lines.texts[index] = ""
    return lines


def _read_bytes(name: str, label: str) -> bytes:
    try:
        if name == "-":
            data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            opener = gzip.open if name.lower().endswith(".gz") else open
            with opener(Path(name).expanduser(), "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{label}: {first_line(error)}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{label}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB of text")
    return bytes(data)


def _decode(data: bytes, label: str) -> str:
    declared = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    encoding = declared or "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        if declared is None and (text := _as_windows_1252(data)) is not None:
            log.warning(f"{label}: not UTF-8, so it was read as Windows-1252")
            return text
        line = len(_LINE_BREAK.split(data[: error.start].decode(encoding)))
        raise InputError(
            f"{label}, line {line}: not valid {encoding.upper()}; save the file as UTF-8"
        ) from error


def _as_windows_1252(data: bytes) -> str | None:
    """None for damaged UTF-8, and for the long runs of high bytes that other alphabets leave."""
    if not data.decode("utf-8", "ignore").isascii() or re.search(rb"[\x80-\xff]{4}", data):
        return None
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None
