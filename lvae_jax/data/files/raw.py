"""A file's bytes, unpacked, in blocks, and as often as they are needed."""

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
