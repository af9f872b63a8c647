import pytest

from lvae_jax.semantics.clauses.disembed import RULES, clauses_of
from lvae_jax.semantics.clauses.hierarchy import Clauses
from lvae_jax.semantics.words import join_words
from tests.semantics.clauses.notation import EXAMPLES, blocks, split_lines, tree

WHOLE, MISPARSED = blocks("whole.txt"), blocks("misparsed.txt")


@pytest.mark.parametrize(("rule", "short", "expected"), EXAMPLES, ids=[x[0] for x in EXAMPLES])
def test_a_rule_gives_these_sentences(rule, short, expected):
    assert split_lines(short) == expected
    assert clauses_of(tree(short)).rule == rule


@pytest.mark.parametrize(
    ("short", "expected"), [x[1:] for x in MISPARSED], ids=[x[0] for x in MISPARSED]
)
def test_a_slip_of_the_parser_does_no_harm(short, expected):
    assert split_lines(short) == expected


def test_every_rule_has_an_example():
    assert {rule.__name__ for rule in RULES} == {rule for rule, _, _ in EXAMPLES}


@pytest.mark.parametrize("short", [x[1] for x in WHOLE], ids=[x[0] for x in WHOLE])
def test_what_a_split_would_falsify_stays_whole(short):
    assert clauses_of(tree(short)) == Clauses(join_words(tree(short).words))


@pytest.mark.parametrize(
    ("first", "stop", "expected"),
    [
        ("Bees", ".", ["Bees hum.", "LIST: Bees sting."]),
        ("Bees", "", ["Bees hum", "LIST: Bees sting"]),
        ("bees", ".", ["bees hum.", "LIST: bees sting."]),
        ("bees", "", ["bees hum", "LIST: bees sting"]),
    ],
)
def test_capitals_and_stops_follow_the_input(first, stop, expected):
    assert (
        split_lines(f"(S (NP {first}/NNS) (VP (VP hum/VBP) and/CC (VP sting/VBP)) {stop})")
        == expected
    )


def test_inserted_words_follow_an_input_in_capitals():
    short = "(S (NP (NP ANN/NNP) , (NP A/DT BAKER/NN)) , (VP SINGS/VBZ))"
    assert split_lines(short) == ["ANN SINGS", "ELABORATION: ANN IS A BAKER"]


@pytest.mark.parametrize(("adjective", "moved"), [("Fresh", "fresh"), ("French", "French")])
def test_a_word_that_moves_keeps_only_a_capital_of_its_own(adjective, moved):
    relative = "(SBAR (WHNP which/WDT) (S (NP I/PRP) (VP like/VBP)))"
    short = f"(S (NP (NP {adjective}/JJ bread/NN) , {relative}) , (VP sells/VBZ) .)"
    assert split_lines(short)[1] == f"ELABORATION: I like {moved} bread."


def test_what_conjuncts_share_is_split_once_and_what_they_own_stays_theirs():
    short = """(S (NP (NP Ann/NNP) , (NP a/DT vet/NN)) ,
        (VP (VP sang/VBD) and/CC (VP fed/VBD (NP (NP Rex/NNP) , (NP a/DT dog/NN)))) .)"""
    assert [(x.text, x.level, x.depends_on) for x in clauses_of(tree(short)).sentences] == [
        ("Ann sang.", 0, None),
        ("Ann fed Rex.", 0, 0),
        ("Rex was a dog.", 1, 1),
        ("Ann was a vet.", 1, 0),
    ]
