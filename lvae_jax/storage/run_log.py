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


def last_scores(run: Path) -> dict[str, Any]:
    """The latest validation record, if the log has one."""
    return next((r for r in reversed(read_records(run)) if r["split"] != "train"), {})
