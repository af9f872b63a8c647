import pytest

from lvae_jax.data.example import Example, role_tags
from lvae_jax.probes.suite.context import column_values
from lvae_jax.probes.suite.linguistic import properties
from lvae_jax.probes.suite.run import distinct_sample
from lvae_jax.semantics.morphology import role_head_words, stem


@pytest.mark.parametrize(
    ("text", "tags", "wanted"),
    [
        (
            "Green plants need a lot",
            "ARG0 ARG0 V ARG1 ARG1",
            {"ARG0": "plant", "V": "need", "ARG1": "lot"},
        ),
        ("the kind of food is", "ARG1 ARG1 ARG1 ARG1 V", {"ARG1": "kind", "V": "is"}),
        ("in the old town , it", "LOC LOC LOC LOC O ARG0", {"LOC": "town", "ARG0": "it"}),
    ],
)
def test_heads(text, tags, wanted):
    assert role_head_words(text, tags.split()) == wanted


def test_labels_as_people_type_them():
    typed = ["Good", "good", "\uff47ood", 2.0, "2", "", 0.5, ["list"]]
    found = column_values([Example("x", {"label": value}) for value in typed], "label")
    assert found == ["good", "good", "good", "2", "2", None, "0.5", None]


def test_stems():
    words = "bodies boxes glasses requires gas is are mass virus pies"
    assert " ".join(map(stem, words.split())) == "body box glass require gas is are mass virus pie"


def test_prefixes_are_dropped_and_the_first_frame_wins():
    frames = [{"tags": ["O", "B-V", "B-ARG1"]}, {"tags": ["B-ARG0", "I-ARG0", "B-V"]}]
    assert role_tags(Example("a b c", {"frames": frames})) == ["ARG0", "V", "ARG1"]
    assert role_tags(Example("a b", {"roles": 5})) is None


def test_properties_of_trees():
    trees = [
        "(ROOT (S (NP-SBJ (NP (NN sand) (NNS grains)) (PP (IN of) (NN rock))) (VP (VBD fell))))",
        "(S (SBAR (S (VP (VBD was)))) (NP (NN ice)) (VP (VBZ melts)))",
        "(S (NP (PRP it)) (VP (MD will) (VP (VB go))))",
        "(S (NP unclosed",
    ]
    found = properties([Example("x", {"tree": tree}) for tree in trees])
    assert found["tree_depth"] == ["4", "5", "4", None]
    assert found["top_constituents"] == ["NP VP", "SBAR NP VP", "NP VP", None]
    assert found["tense"] == ["past", "present", None, None]
    assert found["number"] == ["plural", "singular", None, None]


def test_the_sample_is_distinct_even_and_independent_of_the_datas_order():
    examples = [Example(str(number)) for number in range(2000)]
    sample, rows = distinct_sample(examples * 2, 200, 0)
    assert (len({example.text for example in sample}), rows) == (200, 4000)
    assert 850 < sum(int(example.text) for example in sample) / 200 < 1150
    assert distinct_sample(examples[::-1], 200, 0)[0] == sample
    assert distinct_sample(examples, 200, 1)[0] != sample
    alike = map(Example, ["cats sleep", "Cats sleep!", "cats  sleep ."])
    assert distinct_sample(alike, 200, 0) == ([Example("cats sleep")], 3)
