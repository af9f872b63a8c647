"""Orbax checkpoints of what was trained, the optimiser's state and the run's position."""

import contextlib
import dataclasses
import errno
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from lvae_jax.base.errors import InputError, TrainingError
from lvae_jax.base.notices import quieted
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.storage import arrays
from lvae_jax.runtime.storage.arrays import DamageError, Shapes
from lvae_jax.runtime.storage.bucket import Bucket
from lvae_jax.runtime.storage.checksums import checksum
from lvae_jax.runtime.storage.version import check_version

_COMMITTED = r"(\d+)/commit_success\.txt"

Root = Path | str
"""A run's folder, or its address in a bucket."""


@dataclasses.dataclass(frozen=True)
class TrainProgress:
    """How far a run has come. Data order, noise and schedules all follow from it."""

    step: int = 0
    seconds: float = 0.0
    """Of training steps alone."""
    finished: bool = False
    best_step: int | None = None
    best_nll: float | None = None
    """The lowest on validation so far."""


def folder_of(run: Root) -> epath.Path:
    # Orbax refuses relative paths.
    return epath.Path(run.resolve() if isinstance(run, Path) else run) / "checkpoints"


def saved_steps(run: Root) -> list[int]:
    """Of complete saves, in order."""
    if isinstance(run, Path):  # a folder gets its plain number last
        return sorted(int(x.name) for x in run.glob("checkpoints/*") if x.name.isdecimal())
    names = Bucket(f"{run}/checkpoints").names()  # there, a marker is written last
    return sorted(int(x[1]) for name in names if (x := re.fullmatch(_COMMITTED, name)))


def latest_step(run: Root) -> int | None:
    return max(saved_steps(run), default=None)


def read_position(run: Root, step: int) -> TrainProgress:
    folder = folder_of(run) / str(step)
    with _failures_named(folder, lambda: _fall_back(run, step)):
        saved = arrays.read_json(folder / "position" / "metadata")
        check_version(saved.pop("format_version"), folder)
        return TrainProgress(**saved)


def verify_arrays(run: Root, step: int, item: str, wanted: Shapes) -> None:
    """Raises unless `weights` or `optimizer` is as it was saved. Every host must take part."""
    folder = folder_of(run) / str(step)

    def remedy() -> str:
        spared = "its weights can still be exported; to resume, " if item == "optimizer" else ""
        return spared + _fall_back(run, step)

    def verify() -> None:
        with _failures_named(folder, remedy):
            arrays.verify(folder / item, wanted)

    hosts.together(verify, "reading a checkpoint")


def read_arrays(run: Root, step: int, item: str, wanted: Shapes) -> Weights:
    """`weights` or `optimizer`, placed as `wanted` says whatever devices they were saved from."""
    verify_arrays(run, step, item, wanted)
    with _unreadable_named(folder := folder_of(run) / str(step)):
        return arrays.restore(folder / item, wanted)


def read_exported(folder: Path, wanted: Shapes) -> Weights:
    whole = epath.Path(folder.resolve())

    def verify() -> None:
        with _failures_named(whole, lambda: "export or download the model again"):
            arrays.verify(whole, wanted)

    hosts.together(verify, "reading a checkpoint")
    with _unreadable_named(whole):
        return arrays.restore(whole, wanted)


def write_exported(folder: Path, weights: Weights) -> None:
    """From this host alone, which holds all of `weights`. Any failure is an `OSError`."""
    # Checked first, since the writes that a failure abandons go on and leave files behind.
    if shutil.disk_usage(folder.parent).free < sum(weight.nbytes for weight in weights.values()):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    alone = ocp.options.MultiprocessingOptions(active_processes={jax.process_index()})
    sums = {name: checksum(np.asarray(weight)) for name, weight in weights.items()}
    handler = arrays.handler(multiprocessing_options=alone)
    with arrays.without_tracebacks():
        try:
            with ocp.Checkpointer(handler, multiprocessing_options=alone) as writer:
                writer.save(folder.resolve(), args=arrays.to_save(weights, sums))
        except ValueError as error:
            raise OSError(arrays.cause_of(error)) from error
    for marker in folder.glob("commit_success.txt"):
        marker.write_text("")  # it would tell whoever gets the model a path on this machine


def _fall_back(run: Root, step: int) -> str:
    steps = saved_steps(run)
    if step != steps[-1]:
        return "choose another checkpoint"
    if len(steps) > 1:
        return f"remove it to fall back on step {steps[-2]}"
    return "the run has no other, so restore it from a copy, or remove it to train from the start"


@contextlib.contextmanager
def _failures_named(folder: epath.Path, remedy: Callable[[], str]) -> Iterator[None]:
    """Only proven damage gets the `remedy`, which may cost the user a checkpoint."""
    with _unreadable_named(folder):
        try:
            yield
        except DamageError as error:
            raise InputError(
                f"{folder}: the checkpoint is damaged ({error}); {remedy()}"
            ) from error


@contextlib.contextmanager
def _unreadable_named(folder: epath.Path) -> Iterator[None]:
    try:
        with quieted("absl"):
            yield
    except (InputError, TrainingError):
        raise
    except Exception as error:  # TensorStore, Orbax and JAX raise many kinds
        cause = "out of memory" if isinstance(error, MemoryError) else arrays.cause_of(error)
        raise InputError(
            f"{folder}: cannot be read ({cause}); no damage was found in it, so keep it"
        ) from error
