"""Turns Ctrl-C and SIGTERM into a request to stop, so that the loop can save first."""

import contextlib
import signal
import threading
from collections.abc import Iterator

import jax

from lvae_jax.nn.parallel import hosts

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yields the signals received. A second signal acts as it did before, and so does the first
    once the block has ended."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    previous = {number: signal.getsignal(number) for number in _SIGNALS}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def remember(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number, handler in previous.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, remember)
    try:
        yield received
    finally:
        restore()
    if received:
        if hosts.several() and signal.getsignal(received[0]) == signal.SIG_DFL:
            with hosts.waiting("stopping"):
                jax.distributed.shutdown()  # a host that just vanished would crash the others
        signal.raise_signal(received[0])
