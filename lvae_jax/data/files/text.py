"""From a file's bytes, plain or gzipped, to its text and its numbered lines."""

import abc
import codecs
import contextlib
import gzip
import re
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.data.cleaning import MAX_LINE_CHARACTERS, check_length, check_printable

MAX_FILE_BYTES = 4 << 30

_BLOCK_BYTES = 1 << 20


class RawFile:
    def __init__(self, name: str, encoding: str | None = None, *, long_lines: bool = False) -> None:
        """`long_lines` is for a format in which one line may be the whole file."""
        self.encoding, self._long_lines = encoding, long_lines
        self.label = "standard input" if name == "-" else name
        self._path, self._packed = Path(name).expanduser(), name.lower().endswith(".gz")
        with self._reading():
            if name == "-":
                self._keep(sys.stdin.buffer)
            elif not self._path.is_file():  # a pipe
                with self._path.open("rb") as pipe:
                    self._keep(pipe)
            self._check_size(self._path.stat().st_size)
        if self._packed:
            size = 0
            for block in self.blocks():
                self._check_size(size := size + len(block))

    def blocks(self) -> Iterator[bytes]:
        with self._reading(), (gzip.open if self._packed else open)(self._path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                yield block

    def marked_blocks(self) -> Iterator[tuple[bytes, bool]]:
        """Each with whether it is the last. There is at least one."""
        blocks = self.blocks()
        block = next(blocks, b"")
        for following in blocks:
            yield block, False
            block = following
        yield block, True

    def _keep(self, stream: IO[bytes]) -> None:
        """Copies what can be read only once."""
        with tempfile.NamedTemporaryFile(prefix="lvae-", delete=False) as copy:
            self._path = Path(copy.name)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
            while block := stream.read(_BLOCK_BYTES):
                copy.write(block)
                self._check_size(copy.tell())
                if self._packed or self._long_lines:
                    continue
                if len(block) == _BLOCK_BYTES and not re.search(b"[\r\n]", block):
                    break  # this line will be refused, and may never end

    def _check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise InputError(
                f"{self.label}: larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB of text"
            )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.label}: {first_line(error)}") from error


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


_LINE_BREAK = re.compile("\r\r\n|\r\n|[\r\n]")  # the first comes of converting twice
_CODE_FENCE = re.compile(r"```\w*\s*")  # round text that was pasted


class Lines(TextFile):
    """Of a file, plain or gzipped, or of standard input for `-`. Opening it checks every line."""

    def __init__(self, file: str | RawFile) -> None:
        self.skipped: set[int] = set()
        """The numbers of the lines that count as blank."""
        super().__init__(RawFile(file) if isinstance(file, str) else file)

    def at(self, number: int) -> str:
        return f"{self.label}, line {number}"

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each line's number, from 1, and its text."""
        number, rest = 0, ""
        try:
            for block, is_last in self._decoded():
                text = rest + block
                if is_last:
                    lines = _LINE_BREAK.split(text)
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
        except UnicodeDecodeError as error:
            number += len(_LINE_BREAK.split(rest + text_before(error)))
            raise self._wrong_encoding(self.at(number)) from error

    def _check(self) -> None:
        first = last = (0, "")
        for number, line in self:
            if len(line) > MAX_LINE_CHARACTERS or not line.isprintable():
                check_length(line, self.at(number))
                check_printable(line, self.at(number))
            if line.strip():
                last = number, line
                first = first if first[0] else last
        if first != last and _CODE_FENCE.fullmatch(first[1]) and _CODE_FENCE.fullmatch(last[1]):
            self.skipped |= {first[0], last[0]}
