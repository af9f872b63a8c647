"""The results as one HTML page that needs nothing else."""

import base64
import difflib
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
from matplotlib.figure import Figure

from lvae_jax.probes.report import figures, glossary

_FINER_MEASURES = ("_precision", "_recall", "_f1")


def render(results: figures.Results, drawn: Mapping[str, Figure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(changes=changes, score_groups=score_groups, place=_place)
    environment.filters.update(figure=shown, tenths="{:z.1f}".format)
    style, script = (
        (files(__package__) / "templates" / name).read_text(encoding="utf-8")
        for name in ("report.css", "map.js")
    )
    models = results["models"]
    asked = {name for model in models for name in (*model["probes"], *model["skipped"])}
    return environment.get_template("report.html.jinja").render(
        results=results,
        models=models,
        probes={name: entry for name, entry in glossary.PROBES.items() if name in asked},
        images={name: _base64(figures.saved(figure, "svg")) for name, figure in drawn.items()},
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def shown(value: float) -> str:
    return (
        f"{value:.3f}"
        if abs(value) < 1.5
        else f"{value:.2f}"
        if abs(value) < 20
        else f"{value:.1f}"
    )


def changes(before: str, after: str) -> list[tuple[str, str]]:
    """The words of `after` in runs that are `same` or `new`; an empty run where some `went`."""
    old, new = before.split(), after.split()
    kinds = {"equal": "same", "delete": "went"}
    edits = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [(kinds.get(edit, "new"), " ".join(new[start:end])) for edit, _, _, start, end in edits]


def score_groups(models: list[dict[str, Any]], probe: str) -> dict[str, list[dict[str, Any]]]:
    """By group, a row for each score that any of the models has."""
    scores = [model["probes"].get(probe, {}).get("scores", {}) for model in models]
    groups: dict[str, list[dict[str, Any]]] = {}
    for key in dict.fromkeys(key for found in scores for key in found):
        group, _, measure = key.rpartition("/")
        entry, cells = glossary.SCORES[measure], [found.get(key) for found in scores]
        largest = max(max(cell["high"], cell["random"] or 0) for cell in cells if cell)
        groups.setdefault(group, []).append(
            {
                "key": key,
                "entry": entry,
                "cells": cells,
                "scale": entry.scale or (0, 1.1 * largest or 1),
                "finer": measure.endswith(_FINER_MEASURES),
            }
        )
    return groups


def _place(value: float, scale: tuple[float, float]) -> float:
    """As a percentage of the way along a bar."""
    return round(100 * min(max((value - scale[0]) / (scale[1] - scale[0]), 0), 1), 1)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
