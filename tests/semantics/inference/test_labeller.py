"""`inference_types`, from raw text."""

import pytest

from lvae_jax.base.errors import InputError
from lvae_jax.data.corpora.syllogisms import generate
from lvae_jax.runtime.annotators import annotate as inference
from lvae_jax.runtime.annotators.annotate import inference_types
from lvae_jax.semantics import Amr
from tests.semantics.inference.steps import STEPS

PREMISES, CONCLUSION = ["a trout is a kind of fish", "a fish has gills"], "a trout has gills"


@pytest.fixture
def parsed(monkeypatch):
    """The sentences sent to a parser that makes nothing of any."""
    sent = []

    def annotate(layer, sentences, truncate):
        sent.extend(sentences)
        return [Amr.parse("(a / amr-empty)")] * len(sentences)

    monkeypatch.setattr(inference, "annotate", annotate)
    return sent


@pytest.fixture
def _shipped(monkeypatch):
    monkeypatch.delenv("LVAE_LABELLERS")


def test_case_and_final_punctuation_change_nothing(parsed):
    loud = (["A trout is a kind of fish.", "A FISH HAS GILLS !? "], "A trout has gills...")
    assert inference_types([(PREMISES, CONCLUSION), loud]) == ["ARG-SUB"] * 2
    assert len(parsed) == 3


@pytest.mark.parametrize(
    "step",
    [
        ([], CONCLUSION),
        (PREMISES[:1], CONCLUSION),
        ([*PREMISES, "gills are red"], CONCLUSION),
        ("ab", CONCLUSION),
        ([PREMISES[0], " "], CONCLUSION),
        (PREMISES, ""),
        (PREMISES, "?!"),
        (PREMISES, "a trout has " + "gills " * inference.MOST_STATEMENT_WORDS),
        (PREMISES, "a trout has gills " * 10_000),
        (PREMISES, "a trout has \ud800 gills"),
    ],
)
def test_an_unreadable_step_is_unknown_and_is_not_parsed(parsed, step):
    assert inference_types([step, (PREMISES, CONCLUSION)]) == ["UNK", "ARG-SUB"]
    assert len(parsed) == 3


def test_no_steps_need_no_parser():
    assert inference_types([]) == []


def test_what_is_not_text_is_refused():
    with pytest.raises(InputError, match="must be text, not NoneType"):
        inference_types([(PREMISES, None)])


def test_generated_types_that_need_no_graph_survive_a_failed_parse(parsed):
    steps = [
        x for x in generate("validation") if x.annotations["type"] not in ("PRED-SUB", "FRAME-SUB")
    ]
    found = inference_types([(x.annotations["premises"], x.text) for x in steps])
    assert found == [x.annotations["type"] for x in steps]


@pytest.mark.hub
@pytest.mark.usefixtures("_shipped")
class TestWithTheShippedParser:
    @pytest.mark.parametrize("order", [1, -1])
    def test_each_kind_of_example(self, order):
        found = inference_types([(premises[::order], text) for _, premises, text in STEPS])
        assert found == [name for name, *_ in STEPS]

    def test_generated_types_are_recovered(self):
        steps = generate("validation")
        found = inference_types([(x.annotations["premises"], x.text) for x in steps])
        right = sum(x.annotations["type"] == name for x, name in zip(steps, found, strict=True))
        assert right >= 0.97 * len(steps)

    def test_garbled_conclusions_are_unknown(self):
        garbled = ["the the the of of", '<unk> ((( "a/b" :ARG0', "\x00 \N{SNOWMAN} x", "and " * 99]
        assert inference_types([(PREMISES, text) for text in garbled]) == ["UNK"] * len(garbled)
