"""The training loop: steps, logs, validation and checkpoints."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from lvae_jax.base.errors import TrainingError
from lvae_jax.base.notices import log
from lvae_jax.nn.weights import Weights
from lvae_jax.objectives.term import Logs
from lvae_jax.storage.checkpoints import CheckpointWriter, Position
from lvae_jax.training.interrupts import stop_requests
from lvae_jax.training.logs import RunLog
from lvae_jax.training.optimizer import by_name
from lvae_jax.training.progress import ProgressBar
from lvae_jax.training.step import State, Step

_CHECKPOINTS_A_RUN = 4
_MOST_SECONDS_UNSAVED = 600


@dataclasses.dataclass(frozen=True)
class Budget:
    """A number of steps, or else of seconds."""

    steps: int | None = None
    seconds: float | None = None

    def progress(self, position: Position) -> float:
        if self.steps is not None:
            return position.step / self.steps
        assert self.seconds is not None
        return min(position.seconds / self.seconds, 1.0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Loop:
    step: Step
    batches: Callable[[int], AbstractContextManager[Iterator[Any]]]
    """The batches from a step on, counted from 0."""
    frozen: Weights
    fitted: Weights
    validate: Callable[[Weights, float], dict[str, float]]
    """Scores of all the weights, at a given progress."""
    validation_split: str
    budget: Budget
    checkpoint_every: int | None
    folder: Path

    def run(self, state: State, start: Position) -> None:
        fixed, position, saved = self.frozen | self.fitted, start, start
        with (
            stop_requests() as stop,
            CheckpointWriter(self.folder) as writer,
            RunLog(self.folder, start.step) as run_log,
            ProgressBar(start.seconds) as bar,
            self.batches(start.step) as batches,
        ):

            def record(at: Position, logs: Logs) -> None:
                values = {name: value.item() for name, value in jax.device_get(logs).items()}
                self._check_finite(values, at, saved)
                run_log.write(at.step, "train", values)
                bar.update(at.step, at.seconds, self.budget.progress(at), values)

            began = time.monotonic() - start.seconds
            unread: tuple[Position, Logs] | None = None
            while not position.finished:
                when = np.int32(position.step), np.float32(self.budget.progress(position))
                state, logs = self.step(state, fixed, next(batches), *when)
                if unread:  # one step late, so that the devices never wait for the host
                    record(*unread)
                position = Position(position.step + 1, time.monotonic() - began)
                progress = self.budget.progress(position)
                position = dataclasses.replace(position, finished=progress >= 1)
                unread = position, logs
                if stop or position.finished or self._checkpoint_is_due(position, saved):
                    record(*unread)
                    unread = None
                    if stop:
                        log.info("saving before stopping; interrupt again to stop at once")
                    # Validation comes first: it shows whether the last update broke the weights.
                    scores = self.validate(state.trained | fixed, progress)
                    self._check_finite(scores, position, saved)
                    run_log.write(position.step, self.validation_split, scores)
                    writer.save(position, state.trained | self.fitted, by_name(state.optimizer))
                    saved = position
                    if stop:
                        writer.wait()
                        log.info(
                            f"stopped and saved at step {saved.step}; repeat the command to resume"
                        )
                        break

    def _checkpoint_is_due(self, now: Position, saved: Position) -> bool:
        if self.checkpoint_every is not None:
            return now.step % self.checkpoint_every == 0
        part, saved_part = (int(self.budget.progress(p) * _CHECKPOINTS_A_RUN) for p in (now, saved))
        return part > saved_part or now.seconds - saved.seconds >= _MOST_SECONDS_UNSAVED

    def _check_finite(self, values: Mapping[str, float], now: Position, saved: Position) -> None:
        for name in sorted(values, key=lambda name: name != "loss"):
            if not math.isfinite(values[name]):
                left = (
                    f"the checkpoint of step {saved.step} is kept"
                    if saved.step
                    else "nothing was saved"
                )
                raise TrainingError(
                    f"step {now.step}: the loss is not finite ({name} is {values[name]}), so "
                    f"training stopped and {left}; try a lower training.learning_rate"
                )
