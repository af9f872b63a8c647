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
    """Says now and then how far a long pass over sentences has come."""

    _SECONDS_BETWEEN_NOTICES = 20

    def __init__(self, verb: str, total: int | None = None) -> None:
        self._verb, self._of = verb, "" if total is None else f" of {total:,}"
        self._done, self._noticed = 0, time.monotonic()

    def add(self, count: int) -> None:
        self._done += count
        if time.monotonic() - self._noticed >= self._SECONDS_BETWEEN_NOTICES:
            self._noticed = time.monotonic()
            log.info(f"{self._verb} {self._done:,}{self._of} sentences")


@contextlib.contextmanager
def quiet_logger(library: str, below: int = logging.ERROR) -> Iterator[None]:
    """Hides what another library's logger says below a level: by default, that of an error."""

    def is_loud(record: logging.LogRecord) -> bool:
        return record.levelno >= below

    logger = logging.getLogger(library)
    targets = [logger, *logger.handlers]  # its handlers also receive its children's records
    for target in targets:
        target.addFilter(is_loud)
    try:
        yield
    finally:
        for target in targets:
            target.removeFilter(is_loud)
