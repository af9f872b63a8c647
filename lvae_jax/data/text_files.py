"""Users' text files: one sentence a line, as editors really save them."""

import codecs
import gzip
import re
import sys
import unicodedata
import zlib
from pathlib import Path

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import log
from lvae_jax.data.example import Example

MAX_FILE_BYTES = 256 << 20
MAX_LINE_CHARACTERS = 100_000

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LINE_BREAK = re.compile("\r*\n|[\r\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str, where: str) -> str:
    """The form in which every sentence meets a model: composed accents and single spaces."""
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{where}: {len(text):,} characters, but the limit is {MAX_LINE_CHARACTERS:,}"
        )
    if _SURROGATE.search(text):
        raise InputError(f"{where}: not valid Unicode")
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def read_text_file(name: str) -> list[Example]:
    """The non-blank lines of a file, plain or gzipped, or of standard input for `-`."""
    label = "standard input" if name == "-" else name
    text = _decode(_read_bytes(name, label), label).rstrip("\x1a")  # the DOS end-of-file mark
    examples = []
    for number, line in enumerate(_LINE_BREAK.split(text), start=1):
        where = f"{label}, line {number}"
        if control := _CONTROL.search(line):
            raise InputError(
                f"{where}: holds the control character U+{ord(control[0]):04X}; "
                "save it as plain UTF-8 text"
            )
        if sentence := clean(line, where):
            examples.append(Example(sentence))
    if not examples:
        raise InputError(f"{label}: is empty; expected one sentence a line")
    return examples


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
