import json
from xml.etree import ElementTree

import pytest

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.definitions import Definition
from lvae_jax.semantics.roles import tags_of

WORDS = ["a", "small", "flat", "boat", "for", "fishing"]
TAGS = ["O", *["B-differentia-quality"] * 2, "B-supertype", "B-purpose", "I-purpose"]
BOAT = Definition(WORDS, TAGS)


def test_tags_and_spans_convert_both_ways_and_adjacent_spans_stay_apart():
    assert BOAT.spans == [
        (1, 2, "differentia-quality"),
        (2, 3, "differentia-quality"),
        (3, 4, "supertype"),
        (4, 6, "purpose"),
    ]
    assert tags_of(BOAT.spans, len(WORDS)) == TAGS
    assert BOAT.text(BOAT.spans[-1]) == "for fishing"


def test_json_is_the_list_of_tags():
    assert BOAT.to_json() == TAGS
    assert {Definition.from_json(json.loads(json.dumps(BOAT.to_json())), WORDS)} == {BOAT}


def test_it_prints_and_draws_its_spans():
    assert str(BOAT).endswith("[differentia-quality flat] [supertype boat] [purpose for fishing]")
    texts = [element.text for element in ElementTree.fromstring(BOAT._repr_svg_()).iter()]
    assert {*WORDS, "supertype", "purpose"} <= set(texts)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        (["O", "O"], "2 tags for 1 words"),
        ("O", "list of strings"),
        ([None], "list of strings"),
        (["supertype"], "begin with B- or I-"),
        (["B-supertpye"], "did you mean 'supertype'"),
    ],
)
def test_bad_tags_are_refused(tags, cause):
    with pytest.raises(InputError, match=cause):
        Definition.from_json(tags, ["boat"])
