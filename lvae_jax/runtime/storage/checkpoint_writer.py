"""Saves checkpoints in the background, and removes those that are no longer wanted."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import orbax.checkpoint as ocp

from lvae_jax.base.errors import TrainingError
from lvae_jax.base.notices import quieted
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.weights import Weights
from lvae_jax.runtime.storage import arrays
from lvae_jax.runtime.storage.checkpoints import Root, TrainProgress, folder_of
from lvae_jax.runtime.storage.version import FORMAT_VERSION


@dataclasses.dataclass
class _LastAndBest:
    """An Orbax preservation policy."""

    count: int
    best: int | None = None

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        kept = {self.best, *sorted(info.step for info in checkpoints)[-self.count :]}
        return [info.step in kept for info in checkpoints]


class _Manager(ocp.CheckpointManager):
    """Keeps the error of a background save as soon as there is one.

    Orbax's own thread takes it from `check_for_errors`, and gives it up only after a barrier that
    the hosts whose writes succeeded never reach.
    """

    failure: Exception | None = None

    def _wait_for_checkpointers(self) -> None:
        try:
            super()._wait_for_checkpointers()
        except Exception as error:
            self.failure = error
            raise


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
            handlers = {
                "weights": arrays.handler(),
                "optimizer": arrays.handler(),
                "position": ocp.JsonCheckpointHandler(),
            }
            self._manager = _Manager(folder_of(run), options=options, item_handlers=handlers)

    def save(self, position: TrainProgress, weights: Weights, optimizer: Weights) -> None:
        self._wait()
        self._step, self._policy.best = position.step, position.best_step
        items = ocp.args.Composite(
            weights=arrays.to_save(weights),
            optimizer=arrays.to_save(optimizer),
            position=ocp.args.JsonSave(
                {"format_version": FORMAT_VERSION, **dataclasses.asdict(position)}
            ),
        )
        with self._writing():
            self._manager.save(position.step, args=items, force=True)

    def check(self) -> None:
        """Raises if a save has failed, without waiting for one that has not."""
        with self._failures_named():
            if self._manager.failure:
                raise self._manager.failure
            if not self._manager.is_saving_in_progress():  # removing an old one can fail too
                self._manager.wait_until_finished()

    def _wait(self) -> None:
        self.check()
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
        self._quiet.enter_context(arrays.without_tracebacks())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            with self._quiet:
                self._wait()
                self._close()
            return
        if not hosts.several():  # the others may never come
            self._close()
        self._quiet.__exit__(kind, error, traceback)

    def _close(self) -> None:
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
            raise TrainingError(
                f"{self._run}: the checkpoint of step {self._step} could not be saved "
                f"({arrays.cause_of(error)}); earlier ones are unchanged"
            ) from error
