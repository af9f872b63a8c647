"""Saves checkpoints in the background, and removes those that are no longer wanted."""

import contextlib
import dataclasses
import logging
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import orbax.checkpoint as ocp

from lvae_jax.base.errors import TrainingError, first_line
from lvae_jax.base.notices import quieted
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel import hosts
from lvae_jax.storage.checkpoints import Position, Root, folder_of, renamed
from lvae_jax.storage.version import FORMAT_VERSION


@dataclasses.dataclass
class _LastAndBest:
    """An Orbax preservation policy."""

    count: int
    best: int | None = None

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        kept = {self.best, *sorted(info.step for info in checkpoints)[-self.count :]}
        return [info.step in kept for info in checkpoints]


@contextlib.contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Each of Orbax's threads, and each write still under way, would report one failure again."""
    report = sys.unraisablehook

    def unless_abandoned(found: Any) -> None:
        if str(found.exc_value) != "Event loop is closed":
            report(found)

    sys.unraisablehook = unless_abandoned
    try:
        with quieted("absl", below=logging.CRITICAL):
            yield
    finally:
        sys.unraisablehook = report


class CheckpointWriter:
    """Leaving the `with` block waits, and raises if a save failed. Every host must take part."""

    def __init__(self, run: Root, keep: int) -> None:
        self._run, self._step, self._policy = run, 0, _LastAndBest(keep)
        hosts.together(self._tidy if hosts.is_first() else lambda: None, "tidying the checkpoints")
        with self._writing():
            options = ocp.CheckpointManagerOptions(
                preservation_policy=self._policy,
                cleanup_tmp_directories=not isinstance(run, Path),
                async_options=ocp.AsyncOptions(timeout_secs=hosts.patience()),
            )
            self._manager = ocp.CheckpointManager(folder_of(run), options=options)

    def save(self, position: Position, weights: Weights, optimizer: Weights) -> None:
        self._wait()
        self._step, self._policy.best = position.step, position.best_step
        items = ocp.args.Composite(
            weights=ocp.args.StandardSave(renamed(weights, "/", ".")),
            optimizer=ocp.args.StandardSave(renamed(optimizer, "/", ".")),
            position=ocp.args.JsonSave(
                {"format_version": FORMAT_VERSION, **dataclasses.asdict(position)}
            ),
        )
        with self._writing():
            self._manager.save(position.step, args=items, force=True)

    def check(self) -> None:
        """Raises if a save has failed, without waiting for one that has not."""
        with self._failures_named():
            self._manager.check_for_errors()

    def _wait(self) -> None:
        with self._writing():
            self._manager.wait_until_finished()
            self._manager.check_for_errors()

    def _tidy(self) -> None:
        """Removes what a kill in mid-save left."""
        if isinstance(self._run, Path):
            for leftover in self._run.glob("checkpoints/*.orbax-checkpoint-tmp*"):
                shutil.rmtree(leftover)

    def __enter__(self) -> Self:
        self._quiet = contextlib.ExitStack()
        self._quiet.enter_context(_without_tracebacks())
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        with self._quiet:
            if kind is None:
                self._wait()
            elif hosts.several():  # the others may never come
                return
            with contextlib.suppress(TrainingError), self._writing():  # the first error matters
                self._manager.close()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._failures_named(), hosts.waiting("saving a checkpoint"), quieted("absl"):
            yield

    @contextlib.contextmanager
    def _failures_named(self) -> Iterator[None]:
        try:
            yield
        except TrainingError:
            raise
        except Exception as error:
            cause = (
                "no space left on device" if "No space left" in str(error) else first_line(error)
            )
            raise TrainingError(
                f"{self._run}: the checkpoint of step {self._step} could not be saved "
                f"({cause}); earlier ones are unchanged"
            ) from error
