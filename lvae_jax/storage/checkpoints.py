"""Orbax checkpoints of what was trained, the optimiser's state and the run's position."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
import tensorstore
from etils import epath

from lvae_jax.base.errors import InputError, TrainingError, first_line
from lvae_jax.base.notices import quieted
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel import hosts
from lvae_jax.storage.bucket import Bucket, is_bucket
from lvae_jax.storage.version import check_version

_COMMITTED = r"(\d+)/commit_success\.txt"
_FALL_BACK = "remove it to fall back on an earlier one"

Root = Path | str
"""A run's folder, or its address in a bucket."""
Shapes = Mapping[str, jax.ShapeDtypeStruct]


@dataclasses.dataclass(frozen=True)
class Position:
    """How far a run has come. Data order, noise and schedules all follow from it."""

    step: int = 0
    seconds: float = 0.0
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


def read_position(run: Root, step: int) -> Position:
    with _reading(run, step) as folder:
        saved = json.loads((folder / "position" / "metadata").read_text())
        check_version(saved.pop("format_version"), folder)
        return Position(**saved)


def read_arrays(run: Root, step: int, item: str, wanted: Shapes) -> Weights:
    """`weights` or `optimizer`, placed as `wanted` says whatever devices they were saved from."""
    return _restore(folder_of(run) / str(step), item, wanted, _FALL_BACK)


def read_exported(folder: Path, wanted: Shapes) -> Weights:
    return _restore(epath.Path(folder.resolve()), "", wanted, "export or download the model again")


def write_exported(folder: Path, weights: Weights) -> None:
    """From this host alone."""
    alone = ocp.options.MultiprocessingOptions(active_processes={jax.process_index()})
    with quieted("absl"), ocp.StandardCheckpointer(multiprocessing_options=alone) as writer:
        writer.save(folder.resolve(), renamed(weights, "/", "."))
        writer.wait_until_finished()
    for marker in folder.glob("commit_success.txt"):
        marker.write_text("")  # it would tell whoever gets the model a path on this machine


def _restore(folder: epath.Path, item: str, wanted: Shapes, remedy: str) -> Weights:
    stored = renamed(wanted, "/", ".")

    def check() -> None:
        with _damage_named(folder, remedy):
            _check_readable(folder / item, stored)

    hosts.together(check, "reading a checkpoint")
    with (
        _damage_named(folder, remedy),
        hosts.waiting("reading a checkpoint"),
        ocp.StandardCheckpointer() as reader,
    ):
        return renamed(reader.restore(folder / item, stored), ".", "/")


def _check_readable(folder: epath.Path, wanted: Shapes) -> None:
    """Finds damage first: a restore that fails leaves threads behind that print tracebacks."""
    local = not is_bucket(str(folder))
    base = {"driver": "file", "path": f"{folder}/"} if local else f"{folder}/"
    store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result()
    # An upload is never half done, and so is not worth downloading twice.
    for key in store.list().result()[jax.process_index() :: jax.process_count()] if local else ():
        store.read(key).result()
    for name, array in wanted.items():
        header = store.read(f"{name}/.zarray").result().value
        if not header or tuple(json.loads(header)["shape"]) != array.shape:
            raise ValueError(f"it has no {name} of shape {array.shape}")


def renamed(arrays: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """Orbax makes paths of names, so ours are stored with dots."""
    return {name.replace(old, new): array for name, array in arrays.items()}


@contextlib.contextmanager
def _reading(run: Root, step: int) -> Iterator[epath.Path]:
    folder = folder_of(run) / str(step)
    with _damage_named(folder, _FALL_BACK):
        yield folder


@contextlib.contextmanager
def _damage_named(folder: epath.Path, remedy: str) -> Iterator[None]:
    try:
        with quieted("absl"):
            yield
    except (InputError, TrainingError):
        raise
    except Exception as error:  # TensorStore and Orbax raise many kinds
        raise InputError(
            f"{folder}: the checkpoint is damaged or incomplete ({first_line(error)}); {remedy}"
        ) from error
