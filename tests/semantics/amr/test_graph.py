import copy
import dataclasses
import logging
import pickle
from xml.etree import ElementTree

import penman
import pytest
import smatch
from penman.models.amr import model

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.amr.graph import MAX_DEPTH, Amr

BEES = (
    "(p / possible-01 :ARG1 (w / want-01 :ARG0 (b / bee) "
    ":ARG1 (m / make-01 :ARG0 b :ARG1 (h / honey))))"
)
GRAPHS = [
    BEES,
    "(r / ring :consist-of (g / gold) :prep-out-of (b / box) :prep-on-behalf-of (k / king))",
    "(c / cat :ARG0-of (s / sleep-01 :polarity - :time n) :ARG1-of s :mod (n / night))",
    r'(n / name :op1 "a (b) / :c #d ~e.1 \"f\"" :quant 2.5)',
    "(i / i)",
]


def nested(depth):
    return "".join(f"(v{i} / x :mod " for i in range(depth)) + "1" + ")" * depth


@pytest.mark.parametrize("text", GRAPHS)
def test_triples_are_penmans(text):
    expected = penman.decode(text, model=model)
    assert set(Amr.parse(text).triples) == set(expected.triples)
    assert Amr.parse(text).top == expected.top


@pytest.mark.parametrize("text", [*GRAPHS, nested(MAX_DEPTH)])
def test_a_round_trip_keeps_the_triples(text):
    graph = Amr.parse(text)
    copies = [Amr.parse(str(graph)), Amr.from_json(graph.to_json()), eval(repr(graph))]
    for other in [*copies, copy.deepcopy(graph), pickle.loads(pickle.dumps(graph))]:
        assert other.triples == graph.triples


def test_only_true_inverses_are_turned_round():
    graph = Amr.parse("(r / ring :consist-of (g / gold) :ARG1-of (s / shine-01))")
    assert {("r", ":consist-of", "g"), ("s", ":ARG1", "r")} < set(graph.triples)
    assert graph.concepts == {"r": "ring", "g": "gold", "s": "shine-01"}


def test_renaming_variables_keeps_smatch_at_one():
    renamed = Amr.parse(BEES.replace("(b /", "(z9 /").replace(" b ", " z9 "))
    smatch.match_triple_dict.clear()
    assert smatch.get_amr_match(renamed.to_json(), BEES) == (11, 11, 11)


def test_layout_does_not_matter_to_equality():
    one, other = Amr.parse("(a / x :p (b / y) :q b)"), Amr.parse("(a / x :q (b / y :p-of a))")
    assert len({one, other}) == 1
    assert Amr.parse("(a / x :p (b / y))") != Amr.parse("(b / y :p-of (a / x))")
    with pytest.raises(dataclasses.FrozenInstanceError):
        one.text = BEES


def test_it_prints_indented_without_comments_or_alignments():
    graph = Amr.parse("# ::snt bees fly (often\n(f / fly-01~e.1 :ARG0~e.0 (b / bee))")
    assert str(graph) == "(f / fly-01\n    :ARG0 (b / bee))"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(a / x :mod\n (a / y))", "line 2, character 3: variable 'a' is defined twice"),
        ("", "expected '\\('"),
        ("bee", "expected '\\('"),
        ("()", "expected a variable"),
        ("(a)", "expected '/'"),
        ("(a / :mod b)", "expected a concept"),
        ("(a / x :mod)", "expected a target"),
        ('(a / x :op1 "open)', "expected a target"),
        ("(a / x :mod (b / y)", "ends too soon"),
        ("(a / x) (b / y)", "expected nothing more"),
        ("(a / x))", "expected nothing more"),
        (nested(MAX_DEPTH + 1), "nested more than"),
        (nested(20_000), "nested more than"),
        (["(a / x)"], "not list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_text_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Amr.parse(text)


def test_nothing_is_logged(caplog):
    caplog.set_level(logging.INFO)
    assert len(Amr.parse("(a / x :mod 1 :mod 1 :ARG0-of 2)").triples) == 3
    assert caplog.records == []


def test_the_drawing_shows_a_re_entrancy():
    drawing = ElementTree.fromstring(Amr.parse(BEES)._repr_svg_())
    texts = [element.text for element in drawing.iter() if element.text]
    assert [text for text in texts if "bee" in text] == ["b / bee", "↺ b / bee"]
    assert texts.count(":ARG0") == 2
