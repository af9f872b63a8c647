"""A run's scalars, as JSON lines and as TensorBoard events."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from lvae_jax.base.errors import TrainingError, first_line
from lvae_jax.base.files import write_text
from lvae_jax.runtime.storage.run_log import LOG, read_records


class RunLog:
    """Opening it at a step forgets what was logged after that step, which a resumed run repeats."""

    def __init__(self, run: Path, step: int) -> None:
        self._path, records = run / LOG, read_records(run)
        with self._writing():
            kept = (json.dumps(record) + "\n" for record in records if record["step"] <= step)
            write_text(self._path, "".join(kept))
            self._lines = self._path.open("a", encoding="utf-8", buffering=1)
            (run / "tensorboard").mkdir(exist_ok=True)
            # Not `SummaryWriter`: on a full disk its thread dies, and its queue then blocks.
            self._events = EventsWriter(str(run / "tensorboard" / "events"))
            if records:
                self._add(step + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, split: str, values: Mapping[str, float]) -> None:
        scalars = [Summary.Value(tag=f"{split}/{k}", simple_value=x) for k, x in values.items()]
        with self._writing():
            self._lines.write(json.dumps({"step": step, "split": split, **values}) + "\n")
            self._add(step, summary=Summary(value=scalars))

    def _add(self, step: int, **content: Any) -> None:
        self._events.write_event(Event(wall_time=time.time(), step=step, **content))
        self._events.flush()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TrainingError(
                f"{self._path}: cannot be written ({first_line(error)}); the checkpoints are kept"
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for file in (self._events, self._lines):
            with contextlib.suppress(OSError):  # all was flushed, or has already failed
                file.close()
