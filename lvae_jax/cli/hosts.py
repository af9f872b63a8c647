"""The options that join several hosts, and how a command then ends."""

import os
import sys
import time
from typing import Annotated

from typer import Option

import lvae_jax as lvae

_PANEL = "Several hosts (found by themselves on Cloud TPU and Slurm)"

Coordinator = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Where host 0 listens.", rich_help_panel=_PANEL)
]
Processes = Annotated[
    int | None, Option(min=1, help="How many there are; 1 to work alone.", rich_help_panel=_PANEL)
]
Rank = Annotated[int | None, Option(min=0, help="This one's, from 0.", rich_help_panel=_PANEL)]
HostTimeout = Annotated[
    int | None,
    Option(
        min=1, metavar="SECONDS", help="The longest wait. Default: 900.", rich_help_panel=_PANEL
    ),
]


def join(
    coordinator: str | None, processes: int | None, rank: int | None, timeout: int | None
) -> None:
    """From then on only host 0 prints results."""
    from lvae_jax.nn.parallel import hosts

    lvae.connect(coordinator, processes, rank, timeout=timeout)
    if hosts.several():
        # Gloo writes its notices to standard output, where only results belong.
        sys.stdout.flush()
        results = os.dup(1) if hosts.is_first() else os.open(os.devnull, os.O_WRONLY)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.stdout = os.fdopen(results, "w", encoding="utf-8", errors="backslashreplace")


def leave(status: int) -> None:
    """After an error, without waiting for hosts that may never come."""
    hosts = sys.modules.get("lvae_jax.nn.parallel.hosts")
    if hosts and hosts.several():
        sys.stderr.flush()
        time.sleep(2 * hosts.is_first())  # its end takes the others down, so they speak first
        os._exit(status)
