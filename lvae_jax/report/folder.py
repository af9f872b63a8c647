"""Writes a report's files, and never over a file of somebody else's."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import replacing, write_text
from lvae_jax.report import figures
from lvae_jax.report.page import render

REPORT, RESULTS, PLOTS = "report.html", "results.json", "plots"
PLOT_FORMATS = ("svg", "png")
SIGNATURE = {"format": "lvae_jax probe results", "format_version": 1}

_MARKS = {REPORT: b'<meta name="generator" content="lvae_jax">', RESULTS: b"lvae_jax probe results"}


def check(out: Path) -> None:
    """Before the probes run, so that their minutes are not lost."""
    try:
        for name, mark in _MARKS.items():
            if (path := out / name).exists():
                with path.open("rb") as file:
                    if mark not in file.read(400):
                        raise InputError(
                            f"{path}: was not written by lvae probe; choose another folder"
                        )
        nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"{out}: cannot write here ({first_line(error)})") from error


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
