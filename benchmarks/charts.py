"""Results as JSON, a Markdown table and a plot."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lvae_jax.training.timing import TASKS

_COLUMNS = ("sentences/s", "spread", "tokens/s", "of peak", "compiling", "memory")


def save_comparison(found: dict[str, Any], folder: Path) -> str:
    """Returns the table."""
    races = {task: (found, task) for task in TASKS}
    if "optimus" in found:
        races["train optimus"] = found["optimus"], "train"
    figure = Figure(figsize=(3 * len(races), 3), layout="constrained")
    rows = []
    for axes, (title, (race, task)) in zip(
        figure.subplots(1, len(races)), races.items(), strict=True
    ):
        _bars(axes, title, {name: side[task] for name, side in race["sides"].items()})
        for name, side in race["sides"].items():
            ratio = "" if name == "ours" else f"{race['speedup'][name][task]:.2f}x"
            rows.append([title, name, ratio, *_cells(side[task], side["peak_bytes"])])
    return _save(folder / "compare", found, _table(["task", "side", "we are"], rows), figure)


def save_sweeps(found: dict[str, dict[str, Any]], folder: Path) -> str:
    """`found` has, by sweep and then by value, what `lvae bench` gave. Returns the table."""
    figure = Figure(figsize=(4 * len(TASKS), 2.6 * len(found)), layout="constrained")
    panels = figure.subplots(len(found), len(TASKS), squeeze=False)
    rows = []
    for row, (sweep, points) in zip(panels, found.items(), strict=True):
        for axes, task in zip(row, TASKS, strict=True):
            _bars(axes, f"{task} by {sweep}", {value: x[task] for value, x in points.items()})
            rows += [
                [sweep, task, value, *_cells(x[task], x["peak_bytes"])]
                for value, x in points.items()
            ]
    return _save(folder / "sweep", found, _table(["sweep", "task", "value"], rows), figure)


def _cells(rates: dict[str, Any], peak_bytes: int) -> list[str]:
    tried = rates.get("seconds_tried", {}).get("compiled", [0]) if rates.get("compiled") else [0]
    return [
        f"{rates['sentences_per_second']:,.1f}",
        f"{rates['spread']:.0%}",
        f"{rates['tokens_per_second']:,.0f}",
        f"{rates['share_of_peak']:.0%}",
        f"{rates['compile_seconds'] + tried[0] - min(tried):.0f} s",
        f"{peak_bytes / 1e9:.1f} GB",
    ]


def _table(first_columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    header = [*first_columns, *_COLUMNS]
    lines = (header, ["---"] * len(header), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _bars(axes: Axes, title: str, bars: dict[str, dict[str, Any]]) -> None:
    """Medians, with a dot for each round."""
    medians = [x["sentences_per_second"] for x in bars.values()]
    # Two backbones' whole names would leave no room for their bar.
    labels = ["\n".join(Path(part).name[-24:] for part in name.split(",")) for name in bars]
    axes.barh(range(len(bars)), medians, tick_label=labels, color="#9ecae1")
    for place, rates in enumerate(bars.values()):
        rounds = rates["sentences_per_second_by_round"]
        axes.plot(rounds, [place] * len(rounds), ".", color="black")
    axes.set(title=title, xlabel="sentences a second")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)


def _save(stem: Path, found: Any, table: str, figure: Figure) -> str:
    stem.with_suffix(".json").write_text(json.dumps(found, indent=1) + "\n")
    stem.with_suffix(".md").write_text(table)
    figure.savefig(stem.with_suffix(".png"), dpi=90)
    return table
