"""The log of a run: one JSON object a line."""

import contextlib
import json
from pathlib import Path
from typing import Any

LOG = "metrics.jsonl"


def read_records(run: Path) -> list[dict[str, Any]]:
    path, records = run / LOG, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError, RecursionError):  # a kill can leave half a line
            if isinstance(record := json.loads(line), dict) and {"step", "split"} <= record.keys():
                records.append(record)
    return records


def last_scores(run: Path, step: int | None = None) -> dict[str, Any]:
    """The latest validation record, or that of a `step`, if the log has one."""
    scores = (r for r in reversed(read_records(run)) if r["split"] != "train")
    return next((record for record in scores if step in (None, record["step"])), {})
