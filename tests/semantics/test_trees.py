import copy
import pickle
from xml.etree import ElementTree

import nltk
import pytest
from apted import APTED, Config
from hypothesis import given, settings
from hypothesis import strategies as st

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.trees import MAX_DEPTH, Tree, tree_distance

BEES = "(TOP (S (NP (PRP$ our) (NNS bees)) (VP (VBP make) (NP (NN honey)))))"

LEAVES = st.builds(
    lambda tag, word: Tree(tag, (word,)),
    st.sampled_from(["NN", "PRP$", "-LRB-", ",", "\\"]),
    st.sampled_from(["bee", "NP", "(", ":)", "f(x)", "é", "<&>", "\\", "C:\\", "\\)"])
    | st.text(st.sampled_from("\\()[]'\"#") | st.characters(), min_size=1, max_size=4).filter(
        lambda word: word.split() == [word]
    ),
)
TREES = st.recursive(
    LEAVES,
    lambda below: st.builds(Tree, st.sampled_from("SXY"), st.lists(below, min_size=1, max_size=3)),
    max_leaves=8,
)


def nested(depth):
    return "(X " * (depth - 1) + "(NN bee" + ")" * depth


def test_a_tree_knows_its_words_tags_and_spans():
    tree = Tree.parse(BEES)
    assert tree.words == ["our", "bees", "make", "honey"]
    assert tree.tags == ["PRP$", "NNS", "VBP", "NN"]
    assert tree.spans() == [(0, 4, "TOP"), (0, 4, "S"), (0, 2, "NP"), (2, 4, "VP"), (3, 4, "NP")]
    assert tree.template == "(TOP (S (NP (PRP$) (NNS)) (VP (VBP) (NP (NN)))))"
    assert (tree.depth, tree.to_json()) == (5, BEES)


@settings(max_examples=100)
@given(TREES)
def test_trees_round_trip_and_agree_with_nltk(tree):
    assert Tree.from_json(tree.to_json()) == Tree.parse(tree.pretty(width=20)) == tree
    assert Tree.from_spans(tree.words, tree.tags, tree.spans()) == tree
    theirs = nltk.Tree.fromstring(str(tree))
    assert nltk.Tree.fromstring(tree.pretty(width=20)) == theirs
    assert nltk.Tree.fromstring(tree.template).leaves() == []
    assert [x.replace("-LRB-", "(").replace("-RRB-", ")") for x in theirs.leaves()] == tree.words
    assert [x.label() for x in theirs.subtrees()] == [x.label for x in tree.subtrees()]
    assert theirs.height() == tree.depth + 1
    lengths = [len(x.leaves()) for x in theirs.subtrees() if x.height() > 2]
    assert lengths == [end - start for start, end, _ in tree.spans()]


def test_spans_may_come_in_any_order():
    tree = Tree.parse(BEES)
    shortest_first = sorted(tree.spans(), key=lambda span: span[1] - span[0])
    assert Tree.from_spans(tree.words, tree.tags, shortest_first) == tree


def test_equality_and_hash_follow_the_structure():
    texts = [BEES, BEES, BEES.replace("our", "my"), "(A (B) (C))", "(A (B (C)))", "(A B)"]
    assert len({Tree.parse(text) for text in texts}) == 5


def test_the_empty_sentence_and_a_root_without_a_label():
    empty = Tree("TOP", ())
    assert (str(empty), empty.words, empty.spans()) == ("(TOP)", [], [(0, 0, "TOP")])
    assert Tree.parse("(TOP)") == Tree.from_spans([], [], empty.spans()) == empty
    assert str(Tree.parse("( (NP (NN bee)) )")) == "(TOP (NP (NN bee)))"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "character 1: expected '\\('"),
        ("bee", "character 1: expected '\\('"),
        ("(S (NP (NN bee)", "character 4: this '\\(' is never closed"),
        ("(NN bee))", "character 9: text after its end"),
        ("(NN bee) (NN ant)", "character 10: text after its end"),
        ("(NN honey bee)", "character 11: a node holds either"),
        ("(NP the (NN bee))", "character 9: a node holds either"),
        ("(NP (DT the) bee)", "character 14: a node holds either"),
        ("(S ())", "character 5: expected a label"),
        ("(X " * 100_000, "character 601: nested more than 200 deep"),
        (None, "must be a string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed_brackets_are_refused_with_their_position(text, message):
    with pytest.raises(InputError, match=message):
        Tree.parse(text)


@pytest.mark.parametrize(
    ("label", "children"),
    [("", ()), ("N P", ()), ("NN", ("",)), ("NN", ("a b",)), ("NP", ("a", "b"))],
)
def test_a_tree_that_could_not_be_read_back_is_not_built(label, children):
    with pytest.raises(InputError):
        Tree(label, children)


@pytest.mark.parametrize(
    "spans",
    [[], [(0, 2, "S")], [(0, 3, "S"), (0, 2, "X"), (1, 3, "Y")], [(0, 3, "S"), (1, 1, "X")]],
)
def test_spans_that_make_no_tree_are_refused(spans):
    with pytest.raises(InputError, match="span"):
        Tree.from_spans("abc", "ABC", spans)


def test_everything_works_at_the_nesting_limit_and_nothing_passes_it():
    tree = Tree.parse(nested(MAX_DEPTH))
    assert str(tree) == nested(MAX_DEPTH)
    assert tree == Tree.parse(tree.pretty()) == copy.deepcopy(tree)
    assert hash(tree) == hash(pickle.loads(pickle.dumps(tree)))
    assert len(ElementTree.fromstring(tree._repr_svg_()).findall("{*}text")) == MAX_DEPTH + 1
    with pytest.raises(InputError, match="nested"):
        Tree("X", (tree,))


WORDLESS_TREES = st.recursive(
    st.builds(Tree, st.sampled_from("ABC"), st.just(())),
    lambda below: st.builds(Tree, st.sampled_from("ABC"), st.lists(below, min_size=1, max_size=3)),
    max_leaves=10,
).map(lambda tree: Tree.parse(str(tree)))


class ByLabel(Config):
    def rename(self, first, second):
        return int(first.label != second.label)


@given(WORDLESS_TREES, WORDLESS_TREES)
def test_it_agrees_with_apted(first, second):
    assert tree_distance(first, second) == APTED(first, second, ByLabel()).compute_edit_distance()


def test_words_do_not_count():
    assert tree_distance(Tree.parse("(NP (NN cat))"), Tree.parse("(NP (DT a) (NN dog))")) == 1
