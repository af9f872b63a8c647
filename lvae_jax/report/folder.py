"""Writes a report's files, and never over a file of somebody else's."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lvae_jax.base.files import PathLike, output_file, output_folder, replacing, write_text, writing
from lvae_jax.report import figures
from lvae_jax.report.page import render

REPORT, RESULTS, PLOTS = "report.html", "results.json", "plots"
PLOT_FORMATS = ("svg", "png")
SIGNATURE = {"format": "lvae_jax probe results", "format_version": 1}

_MARKS = {REPORT: b'<meta name="generator" content="lvae_jax">', RESULTS: b"lvae_jax probe results"}


def checked(name: PathLike, force: bool) -> Path:
    """Before the probes run, so that their minutes are not lost."""
    out = output_folder(name)
    for file, mark in _MARKS.items():
        with writing(path := out / file):
            output_file(path, force=force or _has_mark(path, mark))
    return out


def _has_mark(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark in file.read(400)


def write(out: Path, results: dict[str, Any], formats: Sequence[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    write_text(out / RESULTS, json.dumps(results, indent=1, allow_nan=False) + "\n")
    drawn = figures.for_page(results)
    # A path can hold bytes that are not UTF-8.
    write_text(out / REPORT, render(results, drawn).encode(errors="replace").decode())
    if formats:
        (out / PLOTS).mkdir(exist_ok=True)
        for name, figure in (drawn | figures.cluster_maps(results)).items():
            for kind in formats:
                with replacing(out / PLOTS / f"{name}.{kind}") as temporary:
                    temporary.write_bytes(figures.saved(figure, kind))
