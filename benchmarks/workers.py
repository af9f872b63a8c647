"""Each side of a comparison in a process of its own, called through lines of JSON."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from benchmarks.turns import turn

ROOT = Path(__file__).parent.parent
_SETTLING_SECONDS = 0.2  # OpenMP's idle threads spin for about this long


class Worker:
    """The object that `module` serves, made from `job`. What it prints goes to `log`."""

    def __init__(self, python: Path | str, module: str, job: dict[str, Any], log: Path) -> None:
        self._log, pipe = log, subprocess.PIPE
        with log.open("w") as file:
            self._process = subprocess.Popen(
                [python, "-m", module], stdin=pipe, stdout=pipe, stderr=file, cwd=ROOT, text=True
            )
        self._ask(job)

    def __call__(self, method: str, *arguments: Any) -> Any:
        return self._ask([method, *arguments])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, message: Any) -> Any:
        with turn():
            print(json.dumps(message), file=self._process.stdin, flush=True)
            answer = self._process.stdout.readline()
            time.sleep(_SETTLING_SECONDS)
        if not answer:
            sys.exit(f"a side ended with status {self._process.wait()}; see {self._log}")
        return json.loads(answer)


class Side:
    """What each worker serves. A task is `train`, `encode` or `decode`; batches are numbered."""

    compiles = True
    """If so, every batch is run once before it is timed; otherwise only the first."""

    def prepare(self, task: str, usual: int) -> dict[str, Any]:
        """Before a task is timed; batch `usual` is of average length. Returns any choices."""
        return {}

    def warm_up(self, task: str, batches: list[int]) -> list[float]:
        return [self.timed(task, batch) for batch in batches[: None if self.compiles else 1]]

    def timed(self, task: str, batch: int) -> float:
        began = time.perf_counter()
        self.run(task, batch)
        return time.perf_counter() - began

    def run(self, task: str, batch: int) -> None:
        """Returns once the device has finished."""
        raise NotImplementedError


def serve(make: Callable[[dict[str, Any]], Side]) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print what they like
    side = make(json.loads(sys.stdin.readline()))
    print("null", file=answers, flush=True)
    for method, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(getattr(side, method)(*arguments)), file=answers, flush=True)
