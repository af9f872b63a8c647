import itertools
from xml.etree import ElementTree

import pytest

from lvae_jax.semantics.drawing import Node, spans_svg, tree_svg

HOSTILE = '<script>&"\x00\ud800'


def boxes(svg):
    """The left, right, top and bottom of each text, in a font whose characters are 0.6 wide."""
    found = {}
    for text in ElementTree.fromstring(svg).findall("{*}text"):
        x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
        half = len(text.text) * size * 0.3
        found[text.text] = (x - half, x + half, y - size, y)
    return found


TREE = Node(
    "root",
    (
        Node("a label far wider than its child\nsecond line", (Node("a"),)),
        Node("b", (Node("c", edge="a long label on an edge"), Node("d", edge=":mod"))),
    ),
)
ROWS = [[(0, 1, "differentia-quality"), (1, 3, "supertype")], [(1, 2, "ARGM-LOC")]]


@pytest.mark.parametrize("svg", [tree_svg(TREE), spans_svg("xyz", ROWS)], ids=["tree", "spans"])
def test_texts_stay_apart_and_inside_the_picture(svg):
    width, height = (float(ElementTree.fromstring(svg).get(name)) for name in ("width", "height"))
    for left, right, top, bottom in boxes(svg).values():
        assert 0 < left < right < width
        assert 0 < top < bottom < height
    for a, b in itertools.combinations(boxes(svg).values(), 2):
        assert a[1] <= b[0] or b[1] <= a[0] or a[3] <= b[2] or b[3] <= a[2]


def test_children_lie_below_their_parent_and_in_order():
    found = boxes(tree_svg(TREE))
    assert found["root"][3] < found["b"][3] < found[":mod"][3] < found["d"][3]
    assert found["a"][0] < found["c"][0] < found["b"][0] < found["d"][0]


def test_a_bar_lies_under_its_own_words():
    svg = spans_svg("xyz", [[(1, 3, "supertype")]])
    _, bar = ElementTree.fromstring(svg).findall("{*}rect")
    left, words = float(bar.get("x")), boxes(svg)
    assert words["x"][1] < left < words["y"][0] < words["z"][1] < left + float(bar.get("width"))


def test_text_cannot_become_markup():
    for svg in (
        tree_svg(Node(HOSTILE, (Node(HOSTILE, edge=HOSTILE),))),
        spans_svg([HOSTILE], [[(0, 1, HOSTILE)]]),
    ):
        assert list(boxes(svg)) == ['<script>&"']


def test_no_words_and_very_deep_trees_are_drawn():
    assert boxes(spans_svg([], [])) == {}
    node = Node("leaf")
    for _ in range(1500):
        node = Node("x", (node,))
    assert tree_svg(node).count("<path") == 1500
