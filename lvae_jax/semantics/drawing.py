"""Trees and labelled spans as SVG, for notebooks and reports."""

import dataclasses
import html
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_FONT, _SMALL_FONT = 13, 11
_ADVANCE = 0.61  # of a monospaced character, in font sizes; it lets us measure without a font
_LINE, _GAP, _MARGIN = 16, 12, 12
_INK, _PHRASE, _EDGE, _RULE = "#1f2328", "#0a4fa8", "#9a4a00", "#8c959f"
_FILLS = ("#cfe3fb", "#d3f0d6", "#fde3bd", "#ebdcfb", "#fbd7dd", "#c9efee", "#f3efb8", "#e2e5e9")
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Node(NamedTuple):
    """A node to draw. Its label may have several lines; `edge` labels the line from its parent."""

    label: str
    children: tuple["Node", ...] = ()
    edge: str = ""


@dataclasses.dataclass
class _NodeLayout:
    """A node's position. `left` is its subtree's within its parent's, until that one is known."""

    node: Node
    level: int
    children: list["_NodeLayout"] = dataclasses.field(default_factory=list)
    left: float = 0
    width: float = 0
    centre: float = 0


def tree_svg(node: Node) -> str:
    """The tree from the top down, each node above the middle of its children."""
    places = [_NodeLayout(node, 0)]
    for place in places:  # grows as it goes, so that no depth needs recursion
        place.children = [_NodeLayout(child, place.level + 1) for child in place.node.children]
        places += place.children
    for place in reversed(places):
        _fit_around_children(place)
    tops, bottom = _level_tops(places)
    shapes = []
    places[0].left = _MARGIN
    for place in places:
        x, y = place.left + place.centre, tops[place.level]
        lines = place.node.label.split("\n")
        for row, line in enumerate(lines):
            colour = _PHRASE if place.children and row == 0 else _INK
            shapes.append(_text(line, x, y + row * _LINE + 12, _FONT, colour))
        for child in place.children:
            child.left += place.left
            to_x, to_y = child.left + child.centre, tops[child.level]
            if child.node.edge:
                shapes.append(_text(child.node.edge, to_x, to_y - 4, _SMALL_FONT, _EDGE))
                to_y -= _LINE
            ends = f"M{x:.1f} {y + len(lines) * _LINE + 1}L{to_x:.1f} {to_y - 1}"
            shapes.append(f'<path d="{ends}" stroke="{_RULE}"/>')
    return _svg(places[0].width + 2 * _MARGIN, bottom + _MARGIN, shapes)


def _fit_around_children(place: _NodeLayout) -> None:
    label = max(_width(line, _FONT) for line in place.node.label.split("\n"))
    half = (max(label, _width(place.node.edge, _SMALL_FONT)) + _GAP) / 2
    right = middle = 0.0
    for child in place.children:
        child.left, right = right, right + child.width
    if place.children:
        first, last = place.children[0], place.children[-1]
        middle = (first.left + first.centre + last.left + last.centre) / 2
    overhang = max(half - middle, 0)
    for child in place.children:
        child.left += overhang
    place.centre = middle + overhang
    place.width = max(right + overhang, place.centre + half)


def _level_tops(places: list[_NodeLayout]) -> tuple[list[int], int]:
    """Where the labels of each level begin, and where the last ones end."""
    tops: list[int] = []
    bottom = _MARGIN
    for _, group in itertools.groupby(places, key=lambda place: place.level):
        nodes = [place.node for place in group]
        room = 22 + _LINE * any(node.edge for node in nodes) if tops else 0
        tops.append(bottom + room)
        bottom = tops[-1] + _LINE * max(node.label.count("\n") + 1 for node in nodes)
    return tops, bottom


def spans_svg(words: Sequence[str], rows: Sequence[Sequence[tuple[int, int, str]]]) -> str:
    """The words in a line, and under them a row of labelled bars for each list of spans."""
    widths = [_width(word, _FONT) + _GAP for word in words]
    spans = [span for row in rows for span in row]
    for start, end, label in sorted(spans, key=lambda span: span[1] - span[0]):
        lacking = _width(label, _SMALL_FONT) + _GAP - sum(widths[start:end])
        for index in range(start, end):
            widths[index] += max(lacking, 0) / (end - start)
    edges = list(itertools.accumulate(widths, initial=float(_MARGIN)))
    shapes = [
        _text(word, (left + right) / 2, _MARGIN + 12, _FONT, _INK)
        for word, (left, right) in zip(words, itertools.pairwise(edges), strict=True)
    ]
    fills = dict(zip(dict.fromkeys(span[2] for span in spans), itertools.cycle(_FILLS)))
    y = _MARGIN + _LINE + 4
    for row in rows:
        for start, end, label in row:
            left, right = edges[start] + 2, edges[end] - 2
            box = f'x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="18" rx="4"'
            shapes.append(f'<rect {box} fill="{fills[label]}"/>')
            shapes.append(_text(label, (left + right) / 2, y + 13, _SMALL_FONT, _INK))
        y += 22
    return _svg(edges[-1] + _MARGIN, y - 4 + _MARGIN, shapes)


def _width(text: str, size: int) -> float:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    marks = sum(unicodedata.combining(character) > 0 for character in text)
    return (len(text) + wide - marks) * size * _ADVANCE


def _text(text: str, x: float, y: float, size: int, colour: str) -> str:
    safe = html.escape(_ILLEGAL_IN_XML.sub("", text))
    return f'<text x="{x:.1f}" y="{y:.1f}" font-size="{size}" fill="{colour}">{safe}</text>'


def _svg(width: float, height: float, shapes: list[str]) -> str:
    # The drawing brings its own background, since an <img> cannot see the notebook's theme.
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" text-anchor="middle" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">'
        f'<rect width="100%" height="100%" rx="6" fill="#fff"/>{"".join(shapes)}</svg>'
    )
