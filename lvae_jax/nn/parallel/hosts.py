"""What the hosts of one program tell each other. With one host, each of these does next to nothing.

Every host must make the same calls in the same order.
"""

import contextlib
import functools
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lvae_jax.base.errors import InputError, TrainingError, first_line

T = TypeVar("T")

_MESSAGE_BYTES = 2048
_patience = 900


def patience() -> int:
    return _patience


def set_patience(seconds: int) -> None:
    global _patience
    _patience = seconds


def several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_first() -> bool:
    """The host that logs, and writes what is not a checkpoint."""
    return not several() or jax.process_index() == 0


@contextlib.contextmanager
def time_limit(doing: str) -> Iterator[None]:
    """Ends the process, since nothing can interrupt a collective operation."""

    def give_up() -> None:
        message = f"waited {_patience} s for the other hosts while {doing}; one is stuck or missing"
        print(f"lvae: error: {message}", file=sys.stderr, flush=True)
        os._exit(1)

    timer = threading.Timer(_patience, give_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextlib.contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Around anything that cannot finish without the other hosts."""
    if not several():
        yield
        return
    try:
        with time_limit(doing):
            yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not any(sign in str(error) for sign in ("Gloo", "NCCL", "UNAVAILABLE", "DEADLINE")):
            raise
        raise TrainingError(
            f"lost another host while {doing}; start the command again on all of them "
            f"({first_line(error)[:80]})"
        ) from error


def gathered(value: np.ndarray) -> jax.Array:
    """Every device's host's value, a row each. Reading the result is what waits."""
    by_device, gather = _gathering()
    rows = np.broadcast_to(value, (jax.local_device_count(), *value.shape))
    return gather(jax.make_array_from_process_local_data(by_device, rows))


def exchanged(value: Any, doing: str) -> list[Any]:
    """Each host's small JSON value, in the order of their ranks."""
    if not several():
        return [value]
    text = json.dumps(value).encode().ljust(_MESSAGE_BYTES)
    with waiting(doing):
        rows = np.asarray(gathered(np.frombuffer(text, np.uint8)))
    by_rank = {device.process_index: row for device, row in zip(_devices(), rows, strict=True)}
    return [json.loads(row.tobytes()) for row in by_rank.values()]


def from_first(array: np.ndarray) -> np.ndarray:
    """Host 0's copy, of an array that other processors may have rounded otherwise."""
    if not several():
        return array
    from jax.experimental.multihost_utils import broadcast_one_to_all

    with waiting("sharing statistics"):
        return np.asarray(broadcast_one_to_all(array))


def together(action: Callable[[], T], doing: str) -> T:
    """Waits until all hosts have done it. An error of one is an error of all."""
    try:
        result = action()
    except (InputError, TrainingError, OSError) as error:
        exchanged([isinstance(error, InputError), str(error)[:160]], doing)
        raise
    for rank, failure in enumerate(exchanged(None, doing)):
        if failure:
            raise (InputError if failure[0] else TrainingError)(f"host {rank}: {failure[1]}")
    return result


class Largest:
    """The largest of the hosts' values, from the call before, so that no step waits for it."""

    def __init__(self, *first: float) -> None:
        self._pending: Any = np.array([first], np.float32)

    def __call__(self, *values: float) -> list[float]:
        if not several():
            return list(values)
        before, self._pending = self._pending, gathered(np.array(values, np.float32))
        return np.asarray(before).max(axis=0).tolist()


def _devices() -> list[Any]:
    return sorted(jax.devices(), key=lambda device: (device.process_index, device.id))


@functools.cache
def _gathering() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    mesh = Mesh(np.array(_devices()), ("devices",))
    whole = NamedSharding(mesh, PartitionSpec())
    return NamedSharding(mesh, PartitionSpec("devices")), jax.jit(lambda x: x, out_shardings=whole)
