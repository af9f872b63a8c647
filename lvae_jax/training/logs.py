"""A run's scalars, as JSON lines and as TensorBoard events."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from tensorboardX import SummaryWriter

from lvae_jax.base.files import write_text

_FILE = "metrics.jsonl"


class RunLog:
    """Opening it at a step forgets what was logged after that step, which a resumed run repeats."""

    def __init__(self, run: Path, step: int) -> None:
        path, records = run / _FILE, read_records(run)
        write_text(path, "".join(json.dumps(r) + "\n" for r in records if r["step"] <= step))
        self._lines = path.open("a", encoding="utf-8", buffering=1)
        purge_step = step + 1 if records else None
        self._events = SummaryWriter(str(run / "tensorboard"), purge_step=purge_step, flush_secs=20)

    def write(self, step: int, split: str, values: Mapping[str, float]) -> None:
        self._lines.write(json.dumps({"step": step, "split": split, **values}) + "\n")
        for name, value in values.items():
            self._events.add_scalar(f"{split}/{name}", value, step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._events.close()
        self._lines.close()


def read_records(run: Path) -> list[dict[str, Any]]:
    path, records = run / _FILE, []
    for line in path.read_text(encoding="utf-8").splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):  # a kill can leave half a line
            records.append(json.loads(line))
    return records


def last_scores(run: Path) -> dict[str, Any]:
    """The latest validation record, if the log has one."""
    return next((r for r in reversed(read_records(run)) if r["split"] != "train"), {})
