"""The plots, drawn from the results alone."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

LazyFigures = Iterator[tuple[str, Callable[[], Figure]]]
Results = dict[str, Any]

WIDTH = 5.0  # inches: narrow, so that its text can still be read on a phone
_STYLE: Any = {
    "text.parse_math": False,  # a label with dollar signs is text
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for more scripts than Matplotlib
    "svg.hashsalt": "lvae_jax",
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_CURVES = {
    "loss": "Loss",
    "nll": "Reconstruction loss",
    "kl": "KL",
    "code_perplexity": "Code perplexity",
    "bleu1": "bleu1",
}
_MOST_HEAT_COLUMNS = 16
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def page_figures(results: Results) -> dict[str, Figure]:
    """The page's plots, by names such as `1-training`, where the number is the model's place."""
    return _draw_all(_lazy_page_figures(results))


def cluster_maps(results: Results) -> dict[str, Figure]:
    """Still copies of the page's map, one for each method and label."""
    return _draw_all(_lazy_map_figures(results))


def figure_names(results: Results) -> list[str]:
    """The names in `page_figures` and `cluster_maps`, without drawing anything."""
    return [name for name, _ in (*_lazy_page_figures(results), *_lazy_map_figures(results))]


def _draw_all(undrawn: LazyFigures) -> dict[str, Figure]:
    with _plot_style():
        return {name: draw() for name, draw in undrawn}


def _lazy_page_figures(results: Results) -> LazyFigures:
    for number, model in enumerate(results["models"], start=1):
        probes = model["probes"]
        if model["training"]:
            yield f"{number}-training", partial(_training, model["training"])
        if "dimensions" in probes:
            yield f"{number}-dimensions", partial(_dimensions, probes["dimensions"])
        if "disentanglement" in probes:
            yield f"{number}-information", partial(_information, probes["disentanglement"])


def _lazy_map_figures(results: Results) -> LazyFigures:
    for number, model in enumerate(results["models"], start=1):
        found = model["probes"].get("clusters", {}).get("map", {"points": {}})
        for method, points in found["points"].items():
            labels = found["labels"] or {"": [None] * len(points)}
            for place, (name, values) in enumerate(labels.items(), start=1):
                safe = re.sub(r"[^A-Za-z0-9]+", "_", name)[:40]  # it goes into a file name
                draw = partial(_map, points, values, f"{method}: {name}" if name else method)
                yield f"{number}-{method}-{place}-{safe}".rstrip("-"), draw


def figure_bytes(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with _plot_style():
        figure.savefig(file, format=kind, dpi=200, metadata={"Date": None} if kind == "svg" else {})
    return file.getvalue()


@contextlib.contextmanager
def _plot_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def _training(curves: dict[str, dict[str, list[list[float]]]]) -> Figure:
    rows, columns = -(-len(curves) // 2), min(len(curves), 2)
    figure = Figure((WIDTH, 0.4 + 1.8 * rows), layout="constrained")
    splits = list(dict.fromkeys(split for found in curves.values() for split in found))
    lines = {}
    for place, (measure, found) in enumerate(curves.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        for split, points in found.items():
            style = f"C{splits.index(split) % 10}" + ("o-" if len(points) < 10 else "-")
            [lines[_label(split)]] = axes.plot(*np.transpose(points), style, markersize=4)
        axes.set(title=_CURVES[measure], xlabel="step")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
    figure.legend(list(lines.values()), list(lines), loc="outside upper center", ncols=3)
    return figure


def _dimensions(found: dict[str, Any]) -> Figure:
    values = found["kl"] or found["variance"]
    figure = Figure((WIDTH, 2.4), layout="constrained")
    axes = figure.add_subplot()
    axes.stairs(values, np.arange(len(values) + 1) - 0.5, fill=True)
    axes.set(xlabel="dimension", ylabel="KL (nats)" if found["kl"] else "variance")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _information(found: dict[str, Any]) -> Figure:
    shares = np.array(found["information"])
    # Each factor's best dimension, then each one's second best, and so on; grouped by factor.
    ranked = dict.fromkeys(np.argsort(-shares, axis=1, kind="stable").T.ravel().tolist())
    shown = list(ranked)[:_MOST_HEAT_COLUMNS]
    shown.sort(key=lambda d: (shares[:, d].argmax(), -shares[:, d].max()))
    figure = Figure((WIDTH, 1.5 + 0.24 * len(shares)), layout="constrained")
    axes = figure.add_subplot()
    cells = axes.pcolormesh(shares[:, shown], cmap="Blues", vmin=0, vmax=max(shares.max(), 0.05))
    axes.set_yticks(np.arange(len(shares)) + 0.5, [_label(name) for name in found["factors"]])
    axes.set_xticks(np.arange(len(shown)) + 0.5, map(str, shown), rotation=90, fontsize=9)
    axes.set_xlabel(f"dimension (the best {len(shown)} of {shares.shape[1]})")
    axes.invert_yaxis()
    figure.colorbar(cells, label="share of entropy")
    return figure


def _map(points: list[list[float]], values: list[str | None], title: str) -> Figure:
    figure = Figure((WIDTH + 1.5, WIDTH), layout="constrained")
    axes, colours = figure.add_subplot(), matplotlib.colormaps["tab20"]

    def dots(name: str | None, colour: Any) -> Any:
        chosen = np.array(points)[[value == name for value in values]]
        return axes.scatter(chosen[:, 0], chosen[:, 1], s=12, color=colour)

    dots(None, "0.85")
    classes = sorted({value for value in values if value is not None})
    handles = [dots(name, colours((2 * i + i // 10) % 20)) for i, name in enumerate(classes)]
    axes.set(title=_label(title), xticks=[], yticks=[])
    if classes:
        figure.legend(handles, map(_label, classes), loc="outside right upper")
    return figure


def _label(text: str) -> str:
    text = _NOT_IN_XML.sub(" ", text)
    return text if len(text) <= 20 else text[:19] + "…"
