import copy
import json
from xml.etree import ElementTree

import pytest

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.clauses.disembed import clauses_of
from lvae_jax.semantics.clauses.hierarchy import MAX_SENTENCES, Clauses
from tests.semantics.clauses.notation import EXAMPLES, tree

ICE = clauses_of(
    tree("""(S (NP (NP ice/NN) , (SBAR (WHNP which/WDT) (S (VP is/VBZ (ADJP solid/JJ))))) ,
        (VP melts/VBZ (SBAR if/IN (S (NP it/PRP) (VP is/VBZ (VP heated/VBN))))))""")
)
A, B = {"text": "a"}, {"text": "b"}
SPLIT = {"text": "a b", "rule": "r", "relation": "LIST", "cue": "", "core": [A, B]}


def test_the_flat_list_gives_role_level_and_relation():
    keys = ("text", "role", "level", "relation", "cue", "depends_on")
    assert ICE.to_json()["sentences"] == [
        dict(zip(keys, values, strict=True))
        for values in [
            ("ice melts", "core", 0, None, "", None),
            ("ice is solid", "context", 1, "ELABORATION", "which", 0),
            ("it is heated", "context", 1, "CONDITION", "if", 0),
        ]
    ]


def test_a_context_of_a_context_lies_a_level_deeper():
    inner = Clauses("b c", "r", "CAUSE", "as", (Clauses("b"),), Clauses("c"))
    pair = Clauses("b c d", "r", "LIST", "and", (inner, Clauses("d")))
    assert Clauses("all", "r", "CONDITION", "if", (Clauses("a"),), pair).sentences == [
        ("a", 0, None, "", None),
        ("b", 1, "CONDITION", "if", 0),
        ("c", 2, "CAUSE", "as", 1),
        ("d", 1, "LIST", "and", 1),
    ]


def test_it_prints_as_an_outline():
    assert str(ICE).splitlines() == [
        'CONDITION "if" [postposed_clause]',
        '  core: ELABORATION "which" [nonrestrictive_subject]',
        "    core: ice melts",
        "    context: ice is solid",
        "  context: it is heated",
    ]


def test_the_drawing_shows_sentences_relations_and_roles():
    shown = set(ElementTree.fromstring(ICE._repr_svg_()).itertext())
    assert {"ice melts", "it is heated", 'CONDITION "if"', "core", "context"} <= shown


def test_json_round_trips():
    for clauses in [Clauses(""), *(clauses_of(tree(short)) for _, short, _ in EXAMPLES)]:
        read = Clauses.from_json(json.loads(json.dumps(clauses.to_json())))
        assert (read, hash(read)) == (clauses, hash(clauses))


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ("a", "must be an object"),
        ({"text": 1}, "must be strings"),
        ({"text": "a", "kore": []}, "did you mean 'core'"),
        ({"text": "a", "relation": "LIST"}, "name of its rule"),
        (SPLIT | {"relation": "LUST"}, "unknown relation"),
        (SPLIT | {"relation": ["LIST"]}, "unknown relation"),
        (SPLIT | {"core": "ab"}, "must be a list"),
        (SPLIT | {"core": [A]}, "several core parts"),
        (SPLIT | {"context": A}, "several core parts"),
        (SPLIT | {"core": [A] * (MAX_SENTENCES + 1)}, "more than 64 simple"),
    ],
)
def test_a_malformed_hierarchy_is_refused(hierarchy, message):
    with pytest.raises(InputError, match=message):
        Clauses.from_json({"hierarchy": hierarchy})


@pytest.mark.parametrize("value", [None, [], "ice melts", {"sentences": []}])
def test_json_needs_a_hierarchy(value):
    with pytest.raises(InputError, match="hierarchy"):
        Clauses.from_json(value)


def test_a_flat_list_that_contradicts_the_hierarchy_is_refused():
    value = copy.deepcopy(ICE.to_json())
    value["sentences"][1]["level"] = 2
    with pytest.raises(InputError, match="not those of"):
        Clauses.from_json(value)


def test_nesting_has_a_limit():
    def nested(depth):
        value = A
        for _ in range(depth - 1):
            value = SPLIT | {"core": [A], "context": value}
        return {"hierarchy": value}

    assert Clauses.from_json(nested(MAX_SENTENCES)).sentences[-1].level == MAX_SENTENCES - 1
    with pytest.raises(InputError, match="nested more than 64 deep"):
        Clauses.from_json(nested(5000))
