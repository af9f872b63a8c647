"""Arrays, texts and tokens that are kept in files, so that memory does not grow with a corpus.

They are read with `pread`: the pages of a mapped file would count as this process's memory.
"""

import hashlib
import json
import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Int
from numpy.typing import DTypeLike

from lvae_jax.base.files import cache_dir
from lvae_jax.data.tokens import TokenRows

BLOCK_ROWS = 4096
_BLOCK_CHARACTERS = 1 << 20


class DiskArray:
    """Rows of one shape. Without a `file`, it has one of its own that ends with the process."""

    def __init__(
        self, dtype: DTypeLike, row_shape: tuple[int, ...] = (), file: Path | None = None
    ) -> None:
        self._dtype, self._row_shape = np.dtype(dtype), row_shape
        self._row_bytes = self._dtype.itemsize * math.prod(row_shape)
        self._file = _scratch_file() if file is None else file.open("rb")
        weakref.finalize(self, self._file.close)
        self._rows = os.fstat(self._file.fileno()).st_size // self._row_bytes

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, self._dtype).tobytes())
        self._file.flush()
        self._rows += len(rows)

    def __getitem__(self, rows: slice | Int[np.ndarray, " batch"]) -> np.ndarray:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self._rows)
            return self.runs([(start, stop - start)])
        return self.runs((row, 1) for row in rows.tolist())

    def runs(self, spans: Iterable[tuple[int, int]]) -> np.ndarray:
        """The rows of each (first, count), one after another."""
        size, file = self._row_bytes, self._file.fileno()
        data = b"".join(os.pread(file, count * size, first * size) for first, count in spans)
        return np.frombuffer(data, self._dtype).reshape(-1, *self._row_shape)


def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(dir=cache_dir("scratch"))  # /tmp may itself be memory


def row_blocks(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK_ROWS, rows)) for start in range(0, rows, BLOCK_ROWS))


class DiskTexts:
    def __init__(self, texts: Iterable[str]) -> None:
        self._bytes, self._count = DiskArray(np.uint8), 0
        self._blocks: list[slice] = []
        digest = hashlib.sha256()
        for block in _in_blocks(texts):
            digest.update(("\n" * bool(self._count) + "\n".join(block)).encode())
            start = len(self._bytes)
            self._bytes.append(np.frombuffer(json.dumps(block).encode(), np.uint8))
            self._blocks.append(slice(start, len(self._bytes)))
            self._count += len(block)
        self.sha256 = digest.hexdigest()
        """Of the texts with line breaks between them."""

    def __len__(self) -> int:
        return self._count

    def blocks(self) -> Iterator[list[str]]:
        return (json.loads(self._bytes[block].tobytes()) for block in self._blocks)

    def __iter__(self) -> Iterator[str]:
        return (text for block in self.blocks() for text in block)


def _in_blocks(texts: Iterable[str]) -> Iterator[list[str]]:
    block: list[str] = []
    characters = 0
    for text in texts:
        block.append(text)
        characters += len(text)
        if len(block) == BLOCK_ROWS or characters >= _BLOCK_CHARACTERS:
            yield block
            block, characters = [], 0
    if block:
        yield block


class DiskTokens:
    def __init__(self) -> None:
        self._ids, self._spans = DiskArray(np.int32), DiskArray(np.int64, (2,))
        self.longest = 0

    def __len__(self) -> int:
        return len(self._spans)

    def append(self, tokens: TokenRows) -> None:
        self._spans.append(np.stack([len(self._ids) + tokens.starts, tokens.lengths], axis=1))
        self._ids.append(tokens.ids)
        self.longest = max(self.longest, int(tokens.lengths.max()))

    def lengths(self, rows: slice) -> Int[np.ndarray, " rows"]:
        return self._spans[rows][:, 1]

    def __getitem__(self, rows: slice | Int[np.ndarray, " batch"]) -> TokenRows:
        spans = self._spans[rows]
        lengths = spans[:, 1]
        runs = [(spans[0, 0], lengths.sum())] if isinstance(rows, slice) else spans.tolist()
        uncut = np.zeros(len(spans), bool)
        return TokenRows(self._ids.runs(runs), lengths.cumsum() - lengths, lengths, uncut)
