"""Token ids of many sentences, kept without padding until a batch needs it."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Int


class Tokens(NamedTuple):
    """Padded ids. Only the mask tells padding from text: the padding id is also a real token."""

    ids: Int[Array | np.ndarray, "batch seq"]
    mask: Bool[Array | np.ndarray, "batch seq"]


@dataclasses.dataclass(frozen=True)
class TokenRows:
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

    def padded(self, rows: Int[np.ndarray, " batch"], length: int) -> Tokens:
        mask = np.arange(length) < self.lengths[rows, None]
        ids = np.zeros(mask.shape, np.int32)
        ids[mask] = self.ids[(self.starts[rows, None] + np.arange(length))[mask]]
        return Tokens(ids, mask)
