"""A run's scalars, as JSON lines and as TensorBoard events."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from tensorboardX import SummaryWriter

from lvae_jax.base.files import write_text
from lvae_jax.storage.run_log import LOG, read_records


class RunLog:
    """Opening it at a step forgets what was logged after that step, which a resumed run repeats."""

    def __init__(self, run: Path, step: int) -> None:
        path, records = run / LOG, read_records(run)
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
