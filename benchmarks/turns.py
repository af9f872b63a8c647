"""One timed piece of work at a time on a machine, whichever benchmark it belongs to."""

import fcntl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK = Path(tempfile.gettempdir()) / "lvae-benchmarks.lock"


@contextmanager
def turn() -> Iterator[None]:
    with LOCK.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
    time.sleep(0.02)  # lets a waiting process take the lock before this one asks again
