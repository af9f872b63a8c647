from lvae_jax.models.word_heads import TreebankSentence
from lvae_jax.runtime.annotators.treebank import augment_treebank
from lvae_jax.semantics import Frame, Roles, Tree

PHRASE = "(NP (NP (DT the) (NN dog)) (SBAR (WHNP (WDT that)) (S (VP (VBD bit) (NP (PRP me))))))"


def sentence(name):
    tree = Tree.parse(f"(TOP (S (NP (NNP {name})) (VP (VBD fed) {PHRASE}) (. .)))")
    fed = "B-ARG0 B-V B-ARG1 I-ARG1 I-ARG1 I-ARG1 I-ARG1 O"
    bit = "O O B-ARG0 I-ARG0 B-R-ARG0 B-V B-ARG1 O"
    frames = [Frame(tree.words, 1, fed.split()), Frame(tree.words, 5, bit.split())]
    return TreebankSentence(tree, Roles(tree.words, frames))


def test_some_sentences_lose_their_stop_and_some_lend_a_phrase():
    given = [sentence(f"N{number}") for number in range(30)]
    found = augment_treebank(given)
    bare = [(new, old) for new, old in zip(found, given, strict=False) if new != old]
    assert 0 < len(bare) < 30 < len(found)
    for new, old in bare:
        assert str(new.tree) == str(old.tree).replace(" (. .)", "")
        assert [frame.spans for frame in new.roles] == [frame.spans for frame in old.roles]
    for tree, roles in found[30:]:
        assert str(tree) == f"(TOP {PHRASE})"
        assert str(roles) == "[ARG0 the dog] [R-ARG0 that] [V bit] [ARG1 me]"
