"""Writes a report's files as the probes finish, and never over a file of somebody else's."""

import json
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from lvae_jax.base.files import (
    PathLike,
    atomic_file,
    output_file,
    output_folder,
    write_errors,
    write_text,
)
from lvae_jax.base.notices import log
from lvae_jax.probes.report import figures
from lvae_jax.probes.report.page import render

REPORT, RESULTS, PLOTS = "report.html", "results.json", "plots"
PLOT_FORMATS = ("svg", "png")
SIGNATURE = {"format": "lvae_jax probe results", "format_version": 1}

_PLOT_NAME = re.compile(r"\d+-(training|dimensions|information|[a-z]+-\d+(-\w+)?)")
_MARKS = {REPORT: b'<meta name="generator" content="lvae_jax">', RESULTS: b"lvae_jax probe results"}


def checked_report_folder(
    name: PathLike, formats: Sequence[str] = (), *, force: bool = False
) -> Path:
    """Checks that the report can be written, before the probes spend minutes on it."""
    out = output_folder(name)
    with write_errors(out):
        for file, mark in _MARKS.items():
            output_file(out / file, force=force or _has_mark(out / file, mark))
        if formats:
            ours = _earlier_plots(out)
            for path in sorted(output_folder(out / PLOTS).glob("*")):
                if _PLOT_NAME.fullmatch(path.stem) and path.suffix[1:] in formats:
                    output_file(path, force=force or path in ours)
    return out


def plot_files(results: dict[str, Any], formats: Sequence[str]) -> list[str]:
    return [f"{name}.{kind}" for name in figures.figure_names(results) for kind in formats]


def write_report(out: Path, results: dict[str, Any]) -> None:
    """Writes the results, the page and the plots, and removes an earlier report's plots."""
    with write_errors(out):
        out.mkdir(parents=True, exist_ok=True)
        for path in _earlier_plots(out):
            path.unlink()
        write_text(out / RESULTS, json.dumps(results, indent=1, allow_nan=False) + "\n")
        drawn = figures.page_figures(results)
        # A path can hold bytes that are not UTF-8.
        write_text(out / REPORT, render(results, drawn).encode(errors="replace").decode())
        if results["plots"]:
            (out / PLOTS).mkdir(exist_ok=True)
            drawn |= figures.cluster_maps(results)
        for file in results["plots"]:
            name, _, kind = file.rpartition(".")
            with atomic_file(out / PLOTS / file) as temporary:
                temporary.write_bytes(figures.figure_bytes(drawn[name], kind))


def _earlier_plots(out: Path) -> list[Path]:
    """The plots that the report in `out` saved. One that does not list them may have saved any."""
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


_SECONDS_BETWEEN_SAVES = 10  # drawing the page takes longer than the quickest probes do
_NOT_REACHED = "the probes were stopped before this one"


class ReportWriter:
    """Saves a report as it grows, so that stopping the probes keeps those that finished.

    Leaving the `with` block saves it, however that happens. Without `out`, nothing is saved.
    """

    def __init__(
        self,
        header: dict[str, Any],
        probes: Sequence[str],
        out: Path | None,
        formats: Sequence[str],
    ) -> None:
        self._header, self._probes, self._out, self._formats = header, probes, out, formats
        self._models: dict[str, dict[str, Any]] = {}
        self._finished, self._saved_at = False, time.monotonic()

    def update(self, model: dict[str, Any]) -> None:
        """Takes one model's results so far."""
        self._models[model["name"]] = model
        if self._out and time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES:
            write_report(self._out, self.results | {"plots": []})
            self._saved_at = time.monotonic()

    @property
    def results(self) -> dict[str, Any]:
        models = [self._with_every_probe(model) for model in self._models.values()]
        results = {**self._header, "finished": self._finished, "models": models}
        return results | {"plots": plot_files(results, self._formats)}

    def _with_every_probe(self, model: dict[str, Any]) -> dict[str, Any]:
        missing = (name for name in self._probes if name not in model["probes"])
        return model | {"skipped": dict.fromkeys(missing, _NOT_REACHED) | model["skipped"]}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self._finished = kind is None
        if self._out and self._models:
            write_report(self._out, self.results)
            if not self._finished:
                log.info(f"the probes that finished are in {self._out / REPORT}")
