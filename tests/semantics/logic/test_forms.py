import json
import random
from xml.etree import ElementTree

import pytest

from lvae_jax.base.errors import InputError
from lvae_jax.semantics import Frame, Logic, Roles, Tree, logic_of
from lvae_jax.semantics.trees import MAX_DEPTH
from tests.semantics.logic.sentences import logic, tree
from tests.semantics.logic.test_montague import TRUTH_CONDITIONS

TAGS = ["O", "V", "ARG0", "ARG1", "B-ARG1", "ARG5", "C-ARG1", "R-ARG0", "ARGM-NEG", "ARGM-MOD", "-"]
LABELS = ["S", "NP", "VP", "PP", "SBAR", "ADJP", "NML", "CC", "DT", "JJ", "NN", "VBN", "MD", "."]


def assert_whole(result):
    assert (result.montague is None) != (result.outside_fragment is None)
    assert not any(x.free for x in (result.montague, result.davidsonian) if x)
    assert Logic.from_json(json.loads(json.dumps(result.to_json()))) == result
    assert ElementTree.fromstring(result._repr_svg_()).tag.endswith("svg")


def damaged(node, rng):
    """The tree with a few labels changed, and a few branches lost or doubled."""
    label = rng.choice(LABELS) if rng.random() < 0.04 else node.label
    if node.is_preterminal:
        return Tree(label, node.children)
    copies = (rng.choices([0, 1, 2], [1, 40, 1])[0] * [x] for x in node.branches)
    return Tree(label, [damaged(x, rng) for group in copies for x in group])


def random_roles(words, rng):
    predicates = rng.choices(range(len(words)), k=3) if words else []
    return Roles(words, [Frame(words, x, rng.choices(TAGS, k=len(words))) for x in predicates])


def test_json_and_text_hold_the_printed_formulas():
    result = logic("(TOP (S (NP Ann) (VP hums) .))", "ARG0 V O")
    assert {name: value for name, value in result.to_json().items() if name != "terms"} == {
        "davidsonian": "∃e(Hum(e, Ann))",
        "neo_davidsonian": "∃e(Hum(e) ∧ Agent(e, Ann))",
        "montague": "Hum(Ann)",
        "outside_fragment": None,
        "assumptions": [],
    }
    assert str(result).splitlines()[2] == "Montague:        Hum(Ann)"
    assert "λP.P(Ann)" in result._repr_svg_()


def test_an_empty_sentence_has_no_forms():
    result = logic("(TOP)")
    assert result == Logic(None, None, None, "an empty sentence")
    assert_whole(result)


def test_damaged_trees_and_random_frames_get_a_result():
    rng = random.Random(0)
    for clause in [*TRUTH_CONDITIONS] * 3:
        parsed = damaged(tree(f"(S {clause})"), rng)
        assert_whole(logic_of(random_roles(parsed.words, rng), parsed))


def test_a_sentence_at_the_depth_limit_with_every_frame_nested_gets_a_result():
    count = MAX_DEPTH - 1
    parsed = tree("(VP says " * count + ")" * count)
    rows = [["O"] * i + ["V"] + ["ARG5"] * (count - i - 1) for i in range(count)]
    frames = [Frame(parsed.words, i, tags) for i, tags in enumerate(rows)]
    result = logic_of(Roles(parsed.words, frames), parsed)
    assert "more than 100 words" in result.outside_fragment
    assert str(result.davidsonian).count("Say(") == 13
    assert_whole(result)


def test_a_formula_that_would_explode_is_outside_the_fragment():
    names = "(NP " + " and ".join(["Ann"] * 7) + ")"
    result = logic(f"(S {names} (VP see {names} (PP in {names}) (PP by {names})))")
    assert "too large a formula" in result.outside_fragment


def test_roles_and_tree_must_be_of_one_sentence():
    with pytest.raises(InputError, match="the roles have 1 words and the tree 0"):
        logic_of(Roles(["bees"], []), tree("(TOP)"))
    with pytest.raises(InputError, match="Roles and then its Tree"):
        logic_of(tree("(TOP)"), Roles([], []))


@pytest.mark.parametrize("derivation", [[], {"phrase": "a"}, {"phrase": "a", "term": 1}])
def test_malformed_json_is_refused(derivation):
    value = logic("(TOP)").to_json()
    value["terms"]["derivation"] = derivation
    for bad in (value, value["terms"], "Hum(Ann)"):
        with pytest.raises(InputError):
            Logic.from_json(bad)
