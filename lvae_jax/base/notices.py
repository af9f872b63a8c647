"""Notices for the user. They go through the `lvae_jax` logger to standard error."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator


class _CurrentStderr(logging.Handler):
    """Looks standard error up on each call, because the progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


log = logging.getLogger("lvae_jax")
log.addHandler(_CurrentStderr())
log.propagate = False  # absl puts a handler on the root logger, which would print each twice
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


class ProgressLogger:
    """Logs, at most every 20 seconds, how many sentences a long pass has done."""

    _SECONDS_BETWEEN_NOTICES = 20

    def __init__(self, verb: str, total: int | None = None) -> None:
        self._verb, self._of = verb, "" if total is None else f" of {total:,}"
        self._done, self._last_logged = 0, time.monotonic()

    def add(self, count: int) -> None:
        self._done += count
        if time.monotonic() - self._last_logged >= self._SECONDS_BETWEEN_NOTICES:
            self._last_logged = time.monotonic()
            log.info(f"{self._verb} {self._done:,}{self._of} sentences")


@contextlib.contextmanager
def quiet_logger(library: str, below: int = logging.ERROR) -> Iterator[None]:
    """Hides another library's log records below a level, which is `logging.ERROR` by default."""

    def is_shown(record: logging.LogRecord) -> bool:
        return record.levelno >= below

    logger = logging.getLogger(library)
    targets = [logger, *logger.handlers]  # its handlers also receive its children's records
    for target in targets:
        target.addFilter(is_shown)
    try:
        yield
    finally:
        for target in targets:
            target.removeFilter(is_shown)
