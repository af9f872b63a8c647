"""What a model records of the rows it was trained on, so that no score counts them as new.

Model folders are shared, so the record is a Bloom filter that is coarse on purpose: about one in
16 of all possible sentences passes it. Many rows together can be recognised, but no sentence can
be read from it, and passing it does not prove that a sentence was in the data.
"""

import base64
import dataclasses
import functools
import hashlib
import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, get_args

import numpy as np

from lvae_jax.data.held_out import HeldOut, Row, SplitBy, bound_after, lowest

_MOST_RECORDED, _BYTES_PER_ROW = 20_000, 2
_FEWEST_BYTES = 16
_ALL_RANKS = 1 << 64
_FALSE_ALARMS = 1e-6


@dataclasses.dataclass(frozen=True)
class SeenRows:
    by: SplitBy
    held_out: HeldOut
    recorded_below: int
    """Of a large corpus, only the rows of a lower rank are in the filter."""
    bits: bytes = dataclasses.field(repr=False)

    @classmethod
    def of(cls, trained_on: Iterable[Row], by: SplitBy, held_out: HeldOut) -> "SeenRows":
        ranks = lowest((row.rank for row in trained_on), _MOST_RECORDED + 1)
        below = bound_after(ranks, _MOST_RECORDED) if len(ranks) > _MOST_RECORDED else _ALL_RANKS
        del ranks[_MOST_RECORDED:]
        bits = bytearray(max(_BYTES_PER_ROW * len(ranks), _FEWEST_BYTES))
        for rank in ranks:
            bits[rank // 8 % len(bits)] |= 1 << rank % 8
        return cls(by, held_out, below, bytes(bits))

    def is_new(self, row: Row) -> bool:
        """True only if it is certain that the model was not trained on the row."""
        return row in self.held_out or (self.covers(rank := row.rank) and not self._has(rank))

    def covers(self, rank: int) -> bool:
        return rank < self.recorded_below

    def share_seen(self, ranks: Collection[int]) -> float:
        """Of distinct rows that it covers. 0 if no more pass the filter than chance explains."""
        from scipy.stats import binom

        hits, chance = sum(map(self._has, ranks)), self._set_bits / (8 * len(self.bits))
        # A model of three sentences cannot give more evidence than all three.
        doubt = max(_FALSE_ALARMS, 1.01 * chance**self._set_bits)
        if not hits or binom.sf(hits - 1, len(ranks), chance) > doubt:
            return 0.0
        return (hits / len(ranks) - chance) / (1 - chance)

    def to_json(self) -> dict[str, Any]:
        return {
            "split_by": self.by,
            "held_out_below": f"{self.held_out.bound:x}",  # many JSON readers round at 53 bits
            "recorded_below": f"{self.recorded_below:x}",
            "filter": base64.b64encode(zlib.compress(self.bits)).decode(),
        }

    @classmethod
    def from_json(cls, saved: Any) -> "SeenRows":
        packed = base64.b64decode(saved["filter"])
        bits = zlib.decompressobj().decompress(packed, _BYTES_PER_ROW * _MOST_RECORDED)
        if saved["split_by"] not in get_args(SplitBy) or len(bits) < _FEWEST_BYTES:
            raise ValueError("the entry 'seen' is damaged")
        held_out = HeldOut(int(saved["held_out_below"], 16))
        return cls(saved["split_by"], held_out, int(saved["recorded_below"], 16), bits)

    @functools.cached_property
    def _set_bits(self) -> int:
        return int.from_bytes(self.bits).bit_count()

    def _has(self, rank: int) -> bool:
        return bool(self.bits[rank // 8 % len(self.bits)] >> rank % 8 & 1)


@dataclasses.dataclass(frozen=True)
class DataHash:
    """All that a folder without such a record knows: a run's hash of its whole training data."""

    sha256: str | None

    def to_json(self) -> dict[str, Any]:
        return {"sha256": self.sha256}


Seen = tuple[SeenRows | DataHash, ...]
"""A model's own record, and then that of the model which it was trained over."""


def sha256_over(weights: Mapping[str, Any], data: Any) -> str:
    """Of a base model's weights, and of JSON that differs for different data."""
    digest = hashlib.sha256(json.dumps(data).encode())
    for name in sorted(weights):
        digest.update(np.asarray(weights[name]).tobytes())
    return digest.hexdigest()


def read_seen(description: Any) -> Seen:
    """From the contents of `model.json`."""
    saved = description.get("seen", [{"sha256": description["data_sha256"]}])
    return tuple(DataHash(x["sha256"]) if "sha256" in x else SeenRows.from_json(x) for x in saved)
