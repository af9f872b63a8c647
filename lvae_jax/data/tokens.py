"""Token ids of many sentences, kept without padding until a batch needs it."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Int


@jax.tree_util.register_static
class PackedLength(int):
    """A number of tokens. It becomes a shape, so `jax.jit` compiles for each value."""


class Tokens(NamedTuple):
    """Padded ids. Only the mask tells padding from text: the padding id is also a real token."""

    ids: Int[Array | np.ndarray, "batch seq"]
    mask: Bool[Array | np.ndarray, "batch seq"]
    packed_length: PackedLength | None = None
    """If given, the padding is dropped, and the rows are computed end to end in this length."""
    segments: Int[Array | np.ndarray, "batch seq"] | None = None
    """For two sentences that are read as one text, the sentence that each token belongs to."""

    def packed_into(self, length: int) -> "Tokens":
        """Marks the tokens for packing into `length` positions, if they fit and that saves work."""
        return (
            self._replace(packed_length=PackedLength(length))
            if self.mask.sum() <= length < self.mask.size
            else self
        )


class TokenValues(NamedTuple):
    """A state or a code for each token, padded on the right."""

    values: Any
    mask: Any
    packed_length: PackedLength | None = None

    @classmethod
    def of(cls, rows: Sequence[np.ndarray], length: int) -> "TokenValues":
        values = np.zeros((len(rows), length, *rows[0].shape[1:]), rows[0].dtype)
        for padded, row in zip(values, rows, strict=True):
            padded[: len(row)] = row
        return cls(values, np.arange(length) < lengths_of(rows)[:, None])


def lengths_of(rows: Sequence[np.ndarray]) -> Int[np.ndarray, " rows"]:
    return np.array([len(row) for row in rows], np.int64)


@dataclasses.dataclass(frozen=True)
class TokenRows:
    """Rows of token ids of different lengths, stored end to end on the host."""

    ids: Int[np.ndarray, " tokens"]
    starts: Int[np.ndarray, " rows"]
    lengths: Int[np.ndarray, " rows"]
    cut: Bool[np.ndarray, " rows"]
    """Which rows were longer than the limit."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], cut: Sequence[bool]) -> "TokenRows":
        lengths = np.array([len(row) for row in rows], np.int64)
        ids = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        return cls(ids, lengths.cumsum() - lengths, lengths, np.array(cut, bool))

    def __len__(self) -> int:
        return len(self.lengths)

    def of_rows(self, rows: slice) -> "TokenRows":
        return TokenRows(self.ids, self.starts[rows], self.lengths[rows], self.cut[rows])

    def padded(self, rows: Int[np.ndarray, " batch"], length: int) -> Tokens:
        mask = np.arange(length) < self.lengths[rows, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = self.ids[(self.starts[rows, None] + np.arange(length))[mask]]
        return Tokens(ids, mask)
