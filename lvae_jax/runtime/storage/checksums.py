"""Checksums of arrays that do not depend on how the arrays are split over devices and hosts."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt64

from lvae_jax.nn.parallel import hosts

Index = tuple[slice, ...]
"""Where a shard lies in its array."""


def checksum(array: np.ndarray) -> str:
    """Fletcher's two sums, sum_i x_i and sum_i i x_i modulo 2^64, in hexadecimal.

    x_i is the bits of the array's i-th element in row-major order, counted from 0. Unlike a hash,
    the sums of the shards add up to those of the whole, so no host has to gather an array.
    """
    return _as_text(_sums(array, (slice(None),) * array.ndim, array.shape))


def checksums(arrays: Mapping[str, Any]) -> dict[str, str]:
    """The `checksum` of each array's first replica. Every host must ask."""
    names = sorted(arrays)
    sums = np.zeros((len(names), 2), np.uint64)
    for row, name in enumerate(names):
        for shard, index in _own_shards(arrays[name]):
            sums[row] += _sums(shard, index, np.shape(arrays[name]))
    if hosts.several():
        from jax.experimental.multihost_utils import process_allgather

        with hosts.waiting("computing checksums"):
            halves = process_allgather(sums.view(np.uint32))  # JAX would drop the upper bits
        sums = np.array(halves).view(np.uint64).sum(axis=0)
    return dict(zip(names, map(_as_text, sums), strict=True))


def _own_shards(array: Any) -> Iterator[tuple[np.ndarray, Index]]:
    if isinstance(array, jax.Array):
        for shard in array.addressable_shards:
            if shard.replica_id == 0:
                yield np.asarray(shard.data), shard.index
    elif hosts.is_first():
        yield np.asarray(array), (slice(None),) * np.ndim(array)


def _sums(shard: np.ndarray, index: Index, shape: tuple[int, ...]) -> UInt64[np.ndarray, " 2"]:
    """An element's i is a sum over the axes, so the second sum needs only each axis's totals."""
    bits, weighted = shard.view(f"u{shard.itemsize}"), 0
    for axis, span in enumerate(index):
        others = tuple(other for other in range(bits.ndim) if other != axis)
        places = np.arange(*span.indices(shape[axis]), dtype=np.uint64)
        totals = bits.sum(axis=others, dtype=np.uint64)
        weighted += math.prod(shape[axis + 1 :]) * int(places @ totals)
    return np.array([bits.sum(dtype=np.uint64), weighted % 2**64], np.uint64)


def _as_text(sums: UInt64[np.ndarray, " 2"]) -> str:
    return "".join(f"{int(value):016x}" for value in sums)
