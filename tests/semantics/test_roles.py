import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.roles import Frame, Roles, Span, spans_of, tags_of

WORDS = ("wild", "bees", "make", "honey", ".")
FRAME = Frame(WORDS, 2, ("B-ARG0", "I-ARG0", "B-V", "B-ARG1", "O"))


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("", []),
        ("B-ARG1 B-ARG1 I-ARG1", [(0, 1, "ARG1"), (1, 3, "ARG1")]),
        ("ARG1 ARG1 V C-ARG1", [(0, 2, "ARG1"), (2, 3, "V"), (3, 4, "C-ARG1")]),
        ("I-ARG0 O I-ARG0 I-ARG1", [(0, 1, "ARG0"), (2, 3, "ARG0"), (3, 4, "ARG1")]),
        ("B-differentia-quality I-differentia-quality", [(0, 2, "differentia-quality")]),
    ],
)
def test_spans_are_read_from_bio_and_from_plain_tags(tags, spans):
    assert spans_of(tags.split()) == spans


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["O", "V", "ARG0", "B-ARG0", "I-ARG0", "I-R-ARG1"])))
def test_spans_survive_being_written_as_tags(tags):
    assert spans_of(tags_of(spans_of(tags), len(tags))) == spans_of(tags)


@pytest.mark.parametrize("spans", [[(0, 4, "V")], [(1, 1, "V")], [(0, 2, "V"), (1, 3, "ARG1")]])
def test_spans_that_do_not_fit_are_refused(spans):
    with pytest.raises(InputError, match="span"):
        tags_of(spans, 3)


def test_a_frame_reads_as_bracketed_text():
    assert str(FRAME) == "[ARG0 wild bees] [V make] [ARG1 honey] ."
    assert FRAME.arguments == [Span(0, 2, "ARG0"), Span(3, 4, "ARG1")]
    assert FRAME.text(FRAME.arguments[0]) == "wild bees"
    assert ">ARG0<" in FRAME._repr_svg_()


def test_roles_are_a_sequence_that_round_trips_through_json():
    roles = Roles(WORDS, (FRAME, Frame(WORDS, 0, ("V", "ARG1", "O", "O", "O"))))
    assert (len(roles), roles[0], [frame.predicate for frame in roles]) == (2, FRAME, [2, 0])
    assert roles.to_json()[0] == {"predicate": 2, "tags": list(FRAME.tags)}
    assert {Roles.from_json(json.loads(json.dumps(roles.to_json())), list(WORDS))} == {roles}
    assert str(roles).splitlines()[1] == "[V wild] [ARG1 bees] make honey ."
    assert roles._repr_svg_().count(">V<") == 2
    assert str(Roles(WORDS, ())) == "wild bees make honey ."


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({}, "a list of frames"),
        ([{"predicate": 0}], '"predicate" and "tags"'),
        ([{"predicate": 0, "tags": ["V"]}], "1 tags for 2 words"),
        ([{"predicate": 0, "tags": "VO"}], "a list of strings"),
        ([{"predicate": 0, "tags": ["V", 1]}], "a list of strings"),
        ([{"predicate": 0, "tags": ["V", "B-"]}], "names no role"),
        *(([{"predicate": x, "tags": ["V", "O"]}], "not an index") for x in (-1, 2, "0", True)),
    ],
)
def test_malformed_frames_are_refused(value, message):
    with pytest.raises(InputError, match=message):
        Roles.from_json(value, ["go", "!"])


def test_frames_of_another_sentence_are_refused():
    with pytest.raises(InputError, match="the same words"):
        Roles(("ants",), (FRAME,))
