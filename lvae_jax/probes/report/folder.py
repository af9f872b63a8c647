"""Writes a report's files, and never over a file of somebody else's."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lvae_jax.base.files import PathLike, output_file, output_folder, replacing, write_text, writing
from lvae_jax.probes.report import figures
from lvae_jax.probes.report.page import render

REPORT, RESULTS, PLOTS = "report.html", "results.json", "plots"
PLOT_FORMATS = ("svg", "png")
SIGNATURE = {"format": "lvae_jax probe results", "format_version": 1}

_PLOT_NAME = re.compile(r"\d+-(training|dimensions|information|[a-z]+-\d+(-\w+)?)")
_MARKS = {REPORT: b'<meta name="generator" content="lvae_jax">', RESULTS: b"lvae_jax probe results"}


def checked(name: PathLike, formats: Sequence[str] = (), *, force: bool = False) -> Path:
    """Before the probes run, so that their minutes are not lost."""
    out = output_folder(name)
    with writing(out):
        for file, mark in _MARKS.items():
            output_file(out / file, force=force or _has_mark(out / file, mark))
        if formats:
            ours = _earlier_plots(out)
            for path in sorted(output_folder(out / PLOTS).glob("*")):
                if _PLOT_NAME.fullmatch(path.stem) and path.suffix[1:] in formats:
                    output_file(path, force=force or path in ours)
    return out


def plot_files(results: dict[str, Any], formats: Sequence[str]) -> list[str]:
    return [f"{name}.{kind}" for name in figures.names(results) for kind in formats]


def write(out: Path, results: dict[str, Any]) -> None:
    """With the `plots` that it lists, and without those of the report that it replaces."""
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        for path in _earlier_plots(out):
            path.unlink()
        write_text(out / RESULTS, json.dumps(results, indent=1, allow_nan=False) + "\n")
        drawn = figures.for_page(results)
        # A path can hold bytes that are not UTF-8.
        write_text(out / REPORT, render(results, drawn).encode(errors="replace").decode())
        if results["plots"]:
            (out / PLOTS).mkdir(exist_ok=True)
            drawn |= figures.cluster_maps(results)
        for file in results["plots"]:
            name, _, kind = file.rpartition(".")
            with replacing(out / PLOTS / file) as temporary:
                temporary.write_bytes(figures.saved(drawn[name], kind))


def _earlier_plots(out: Path) -> list[Path]:
    """Those that the report in `out` saved. One that does not list them may have saved any."""
    present = list((out / PLOTS).glob("*"))
    if not present or not _has_mark(out / RESULTS, _MARKS[RESULTS]):
        return []
    try:
        results = json.loads((out / RESULTS).read_bytes())
        saved = results["plots"] if "plots" in results else plot_files(results, PLOT_FORMATS)
    except (ValueError, KeyError):  # then none is known to be ours
        return []
    return [path for path in present if path.name in saved]


def _has_mark(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark in file.read(400)
