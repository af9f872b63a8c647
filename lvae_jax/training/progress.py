"""The progress bar on standard error, or a plain line now and then where that is no terminal."""

import collections
import datetime
import logging
from collections.abc import Mapping
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from lvae_jax.base.notices import log

_SECONDS_BETWEEN_LINES = 30
_STEPS_AVERAGED = 50


class ProgressBar:
    def __init__(self, seconds: float = 0.0) -> None:
        console = Console(stderr=True)
        self._live = console.is_terminal and log.isEnabledFor(logging.INFO)
        columns = (BarColumn(bar_width=12), TextColumn("{task.description}"))
        self._bar = Progress(
            *columns, console=console, redirect_stdout=False, disable=not self._live
        )
        self._task = self._bar.add_task("compiling the first step", total=1.0)
        self._last_line = seconds
        # (time, progress, sentences, loss) of recent steps
        self._recent: collections.deque[tuple[float, float, float, float]] = collections.deque(
            maxlen=_STEPS_AVERAGED
        )

    def update(self, step: int, now: float, progress: float, logs: Mapping[str, float]) -> None:
        """`now` is on the run's own clock, so that a timed run's time left is exact."""
        self._recent.append((now, progress, logs["sentences"], logs["loss"]))
        times, shares, sentences, losses = zip(*self._recent, strict=True)
        text = f"{progress:4.0%}  step {step}  loss {sum(losses) / len(losses):.2f}"
        if now > times[0] and progress > shares[0]:
            seconds = now - times[0]
            left = datetime.timedelta(
                seconds=round((1 - progress) * seconds / (progress - shares[0]))
            )
            text += f"  {sum(sentences[1:]) / seconds:,.1f} sentences/s  {left} left"
        if self._live:
            self._bar.update(self._task, completed=progress, description=text)
        elif progress >= 1 or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            log.info(text)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bar.stop()
