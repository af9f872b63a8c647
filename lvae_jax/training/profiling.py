"""A JAX trace of a few training steps."""

from pathlib import Path
from typing import Any, Self

import jax

from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log

SKIPPED, TRACED = 10, 5


class Profile:
    """Does nothing without a `folder`. `steps_left` is None in a timed run."""

    def __init__(self, folder: PathLike | None, steps_left: int | None) -> None:
        self._folder = None if folder is None else Path(folder).expanduser()
        self._tracing, self._seen = False, 0
        self._first = min(SKIPPED, (steps_left or 2 * SKIPPED) // 2)  # the first steps compile

    def before_step(self, pending: Any) -> None:
        """`pending` is what the steps so far are still computing."""
        if self._folder is not None and self._seen in (self._first, self._first + TRACED):
            jax.block_until_ready(pending)
            if self._tracing:
                self._stop()
            else:
                jax.profiler.start_trace(str(self._folder), create_perfetto_trace=True)
                self._tracing = True
        self._seen += 1

    def _stop(self) -> None:
        self._tracing = False
        jax.profiler.stop_trace()
        log.info(f"wrote a trace to {self._folder}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._tracing:
            self._stop()
        elif self._folder is not None and self._seen <= self._first:
            log.warning(f"no trace was written: it begins after {self._first} steps")
