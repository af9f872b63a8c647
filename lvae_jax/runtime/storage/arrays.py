"""A folder of Orbax arrays: saved with checksums, and verified before it is restored.

The checksums do not depend on how the arrays are split over devices and hosts.
"""

import contextlib
import json
import logging
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
import tensorstore
from etils import epath
from jaxtyping import UInt64

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.notices import quiet_logger
from lvae_jax.nn import hosts
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.storage.run_folder import is_bucket

Shapes = Mapping[str, jax.ShapeDtypeStruct]

_READERS = 4  # each holds one array
# TensorStore raises every failure as a ValueError, so only its text says whether the bytes are
# wrong or missing, or just could not be had.
_BAD_BYTES = re.compile(
    r"^(DATA_LOSS|NOT_FOUND|OUT_OF_RANGE)|Error decoding|Truncated Zstd"
    r"|ZSTD_decompressStream\(\) failed: (?!Allocation)"
)
_OTHER_CAUSE = re.compile(r"os_error_code='(?!2')|http_response_code='(?!404|416)")  # 2 is ENOENT
_SYSTEM_ERROR = re.compile(r"os_error_code='(\d+)'")

Index = tuple[slice, ...]
"""Where a shard lies in its array."""


class DamageError(Exception):
    """Stored bytes are missing, or are not those that were written."""


def handler(**options: Any) -> ocp.PyTreeCheckpointHandler:
    """Saves each array's first replica, of which the checksum is taken.

    By default Orbax takes a slice from every replica, and unlike processors may round differently.
    """
    registry = ocp.type_handlers.create_type_handler_registry(
        (np.number, ocp.type_handlers.ScalarHandler()),
        (np.ndarray, ocp.type_handlers.NumpyHandler()),
        (jax.Array, ocp.type_handlers.ArrayHandler(use_replica_parallel=False)),
    )
    return ocp.PyTreeCheckpointHandler(type_handler_registry=registry, **options)


def save_arguments(arrays: Weights, sums: Mapping[str, str] | None = None) -> ocp.args.PyTreeSave:
    """The arrays and their checksums, for `handler`. Without `sums`, every host must call this."""
    sums = checksums(arrays) if sums is None else sums
    return ocp.args.PyTreeSave(
        _renamed(arrays, "/", "."), custom_metadata={"checksums": _renamed(sums, "/", ".")}
    )


def verify(folder: epath.Path, wanted: Shapes) -> None:
    """Reads this host's share of the arrays, and raises if one is not as it was saved."""
    base = f"{folder}/" if is_bucket(str(folder)) else {"driver": "file", "path": f"{folder}/"}
    metadata = read_json(folder / "_METADATA")
    sums = (metadata.get("custom_metadata") or {}).get("checksums")
    stored, context = _renamed(wanted, "/", "."), tensorstore.Context()

    def check(name: str) -> None:
        misfit = f"{folder}: has no {name} of shape {stored[name].shape}, which model.json asks for"
        if str((name,)) not in metadata.get("tree_metadata", ()):
            raise InputError(misfit)
        spec = {"driver": "zarr", "kvstore": {"driver": "ocdbt", "base": base, "path": name}}
        with _damage_raised(name):
            array = np.asarray(tensorstore.open(spec, context=context).result().read().result())
        if sums is not None and checksum(array) != sums.get(name):
            raise DamageError(f"{name} does not match its checksum")
        if array.shape != stored[name].shape:
            raise InputError(misfit)
        if not np.isfinite(array).all():
            raise DamageError(f"{name} holds values that are not finite")

    with ThreadPoolExecutor(_READERS) as pool:
        list(pool.map(check, sorted(stored)[jax.process_index() :: jax.process_count()]))


def restore(folder: epath.Path, wanted: Shapes) -> Weights:
    """Reads arrays. Call `verify` first: a failed restore leaves threads that print tracebacks."""
    with hosts.waiting("reading a checkpoint"), ocp.StandardCheckpointer() as reader:
        return _renamed(reader.restore(folder, _renamed(wanted, "/", ".")), ".", "/")


def read_json(file: epath.Path) -> dict[str, Any]:
    """One of the JSON objects that Orbax keeps beside the arrays."""
    name = f"{file.parent.name}/{file.name}"
    try:
        value = json.loads(file.read_bytes())
    except FileNotFoundError as error:
        raise DamageError(f"{name} is missing") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise DamageError(f"{name} is not JSON") from error
    if not isinstance(value, dict):
        raise DamageError(f"{name} is not a JSON object")
    return value


def cause_of(error: BaseException) -> str:
    """TensorStore gives the system's error number at the end of a long message."""
    system = _SYSTEM_ERROR.search(str(error))
    return os.strerror(int(system[1])).lower() if system else first_line(error)


@contextlib.contextmanager
def without_tracebacks() -> Iterator[None]:
    """Each of Orbax's threads, and each write still under way, would report one failure again."""
    report = sys.unraisablehook

    def unless_abandoned(found: Any) -> None:
        if str(found.exc_value) != "Event loop is closed":
            report(found)

    sys.unraisablehook = unless_abandoned
    with quiet_logger("absl", below=logging.CRITICAL):
        yield
    sys.unraisablehook = report  # not after a failure, whose abandoned writes end later


@contextlib.contextmanager
def _damage_raised(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if _BAD_BYTES.search(str(error)) and not _OTHER_CAUSE.search(str(error)):
            raise DamageError(f"{name} is cut short, missing or corrupt") from error
        raise


def _renamed(arrays: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """Orbax makes paths of names, so ours are stored with dots."""
    return {name.replace(old, new): array for name, array in arrays.items()}


def checksum(array: np.ndarray) -> str:
    """Fletcher's two sums, sum_i x_i and sum_i i x_i modulo 2^64, in hexadecimal.

    x_i is the bits of the array's i-th element in row-major order, counted from 0. Unlike a hash,
    the sums of the shards add up to those of the whole, so no host has to gather an array.
    """
    return _as_text(_sums(array, (slice(None),) * array.ndim, array.shape))


def checksums(arrays: Mapping[str, Any]) -> dict[str, str]:
    """The `checksum` of each array's first replica. Every host must call this."""
    names = sorted(arrays)
    sums = np.zeros((len(names), 2), np.uint64)
    for row, name in enumerate(names):
        for shard, index in _own_shards(arrays[name]):
            sums[row] += _sums(shard, index, np.shape(arrays[name]))
    if hosts.is_multi_host():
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
