from apted import APTED, Config
from hypothesis import given
from hypothesis import strategies as st

from lvae_jax.semantics.trees import Tree, tree_distance

TREES = st.recursive(
    st.builds(Tree, st.sampled_from("ABC"), st.just(())),
    lambda below: st.builds(Tree, st.sampled_from("ABC"), st.lists(below, min_size=1, max_size=3)),
    max_leaves=10,
).map(lambda tree: Tree.parse(str(tree)))


class ByLabel(Config):
    def rename(self, first, second):
        return int(first.label != second.label)


@given(TREES, TREES)
def test_it_agrees_with_apted(first, second):
    assert tree_distance(first, second) == APTED(first, second, ByLabel()).compute_edit_distance()


def test_words_do_not_count():
    assert tree_distance(Tree.parse("(NP (NN cat))"), Tree.parse("(NP (DT a) (NN dog))")) == 1
