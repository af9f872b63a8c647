"""Orbax checkpoints of what was trained, the optimiser's state and the run's position."""

import contextlib
import dataclasses
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import jax
import orbax.checkpoint as ocp
import tensorstore

from lvae_jax.base.errors import InputError, TrainingError, first_line
from lvae_jax.base.notices import quieted
from lvae_jax.nn.weights import Weights
from lvae_jax.storage.version import FORMAT_VERSION, check_version

KEPT = 2

Shapes = Mapping[str, jax.ShapeDtypeStruct]


@dataclasses.dataclass(frozen=True)
class Position:
    """How far a run has come. Data order, noise and schedules all follow from it."""

    step: int = 0
    seconds: float = 0.0
    finished: bool = False


def latest_step(run: Path) -> int | None:
    """Orbax gives a checkpoint's folder its plain number only when the save is complete."""
    folders = (run / "checkpoints").glob("*")
    return max((int(folder.name) for folder in folders if folder.name.isdecimal()), default=None)


def read_position(run: Path, step: int) -> Position:
    with _reading(run, step) as folder, ocp.Checkpointer(ocp.JsonCheckpointHandler()) as reader:
        saved = reader.restore(folder / "position")
        check_version(saved.pop("format_version"), folder)
        return Position(**saved)


def read_arrays(run: Path, step: int, item: str, wanted: Shapes) -> Weights:
    """`weights` or `optimizer`, placed as `wanted` says whatever devices they were saved from."""
    with _reading(run, step) as folder:
        return _restore(folder / item, wanted)


def read_exported(folder: Path, wanted: Shapes) -> Weights:
    with _damage_named(folder, "export or download the model again"):
        return _restore(folder.resolve(), wanted)


def write_exported(folder: Path, weights: Weights) -> None:
    with quieted("absl"), ocp.StandardCheckpointer() as writer:
        writer.save(folder.resolve(), _renamed(weights, "/", "."))
        writer.wait_until_finished()


def _restore(folder: Path, wanted: Shapes) -> Weights:
    stored = _renamed(wanted, "/", ".")
    _check_readable(folder, stored)
    with ocp.StandardCheckpointer() as reader:
        return _renamed(reader.restore(folder, stored), ".", "/")


def _check_readable(folder: Path, wanted: Shapes) -> None:
    """Finds damage first: a restore that fails leaves threads behind that print tracebacks."""
    spec = {"driver": "ocdbt", "base": {"driver": "file", "path": f"{folder}/"}}
    store = tensorstore.KvStore.open(spec).result()
    for key in store.list().result():
        store.read(key).result()
    for name, array in wanted.items():
        header = store.read(f"{name}/.zarray").result().value
        if not header or tuple(json.loads(header)["shape"]) != array.shape:
            raise ValueError(f"it has no {name} of shape {array.shape}")


def _renamed(arrays: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """Orbax makes paths of names, so ours are stored with dots."""
    return {name.replace(old, new): array for name, array in arrays.items()}


@contextlib.contextmanager
def _reading(run: Path, step: int) -> Iterator[Path]:
    folder = run.resolve() / "checkpoints" / str(step)  # Orbax refuses relative paths
    with _damage_named(folder, "remove it to fall back on an earlier one"):
        yield folder


@contextlib.contextmanager
def _damage_named(folder: Path, remedy: str) -> Iterator[None]:
    try:
        with quieted("absl"):
            yield
    except InputError:
        raise
    except Exception as error:  # TensorStore and Orbax raise many kinds
        raise InputError(
            f"{folder}: the checkpoint is damaged or incomplete ({first_line(error)}); {remedy}"
        ) from error


class CheckpointWriter:
    """Saves in the background. Leaving the `with` block waits, and raises if a save failed."""

    def __init__(self, run: Path) -> None:
        self._run, self._step = run.resolve(), 0
        folder = self._run / "checkpoints"
        for leftover in folder.glob("*.orbax-checkpoint-tmp*"):  # from a kill in mid-save
            shutil.rmtree(leftover)
        keep = ocp.checkpoint_managers.LatestN(KEPT)
        with self._writing():
            options = ocp.CheckpointManagerOptions(preservation_policy=keep)
            self._manager = ocp.CheckpointManager(folder, options=options)

    def save(self, position: Position, weights: Weights, optimizer: Weights) -> None:
        self.wait()
        self._step = position.step
        items = ocp.args.Composite(
            weights=ocp.args.StandardSave(_renamed(weights, "/", ".")),
            optimizer=ocp.args.StandardSave(_renamed(optimizer, "/", ".")),
            position=ocp.args.JsonSave(
                {"format_version": FORMAT_VERSION, **dataclasses.asdict(position)}
            ),
        )
        with self._writing():
            self._manager.save(position.step, args=items, force=True)

    def wait(self) -> None:
        with self._writing():
            self._manager.wait_until_finished()
            self._manager.check_for_errors()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._writing():
            self._manager.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with quieted("absl"):
                yield
        except Exception as error:
            raise TrainingError(
                f"{self._run}: the checkpoint of step {self._step} could not be saved "
                f"({first_line(error)}); earlier ones are unchanged"
            ) from error
