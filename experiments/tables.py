"""Result files, and Markdown tables of them."""

import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

GENERATED = "<!-- Written by experiments/pages.py from experiments/results. Do not edit. -->"


@functools.cache
def recorded(script: str) -> dict:
    return json.loads((Path(__file__).parent / "results" / f"{script}.json").read_text())


def at(row: dict, path: str) -> float | None:
    """The number under keys that are joined by spaces."""
    for key in path.split():
        row = row[key]
    return row["value"] if isinstance(row, dict) else row


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
