"""The time that a run has spent on training steps, which is what `training.minutes` limits."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

import jax

T = TypeVar("T")

_COMPILING = "/jax/core/compile/"  # tracing, lowering, and compiling or reading from the cache


class TrainingClock:
    """Runs inside its `with` block, from the `seconds` that a resumed run has already spent."""

    def __init__(self, seconds: float) -> None:
        self._zero, self._compiled = time.monotonic() - seconds, False

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._zero

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._zero += time.monotonic() - began

    def run_step(self, step: Callable[[], T]) -> T:
        """Leaves the whole step out if it compiles, as the first of each batch shape does."""
        began, self._compiled = time.monotonic(), False
        result = step()
        if self._compiled:
            jax.block_until_ready(result)  # which also waits for hosts that compile more slowly
            self._zero += time.monotonic() - began
        return result

    def _note(self, event: str, duration_secs: float, **details: str | int) -> None:
        self._compiled |= event.startswith(_COMPILING)

    def __enter__(self) -> Self:
        jax.monitoring.register_event_duration_secs_listener(self._note)
        return self

    def __exit__(self, *exception: object) -> None:
        jax.monitoring.unregister_event_duration_listener(self._note)
