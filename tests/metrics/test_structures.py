import pytest

from lvae_jax.metrics.text import bracket_scores, predicate_scores, span_scores, tag_accuracy
from lvae_jax.semantics import Frame, Roles, Tree


def roles(*frames):
    words = list("abcde")
    return [Roles(words, [Frame(words, place, tags.split()) for place, tags in frames])]


GOLD = roles((1, "B-ARG0 B-V B-ARG1 I-ARG1 B-ARGM-TMP"), (3, "O O B-ARG1 B-V O"))


def test_an_argument_needs_its_predicate_both_ends_and_its_role():
    found = roles((1, "B-ARG0 B-V B-ARG1 B-ARG1 B-ARGM-LOC"), (4, "O O B-ARG1 O B-V"))
    assert span_scores(found, GOLD) == pytest.approx({"precision": 20, "recall": 25, "f1": 200 / 9})
    assert predicate_scores(found, GOLD)["f1"] == 50
    assert span_scores(GOLD, GOLD)["f1"] == 100


def test_predicates_alone_earn_nothing():
    assert span_scores(roles((1, "O B-V O O O")), GOLD) == {"precision": 0, "recall": 0, "f1": 0}


def test_a_continued_argument_is_right_only_as_a_whole():
    gold = roles((2, "B-ARG1 B-ARG0 B-V B-C-ARG1 I-C-ARG1"))
    assert span_scores(roles((2, "B-ARG1 B-ARG0 B-V O O")), gold)["f1"] == 50


def test_brackets_ignore_the_root_tags_and_punctuation():
    gold = Tree.parse("(TOP (S (NP (NN a)) (VP (VB b) (PRT (RP c)) (NP (NP (NN d)))) (. .)))")
    found = Tree.parse("(TOP (S (NP (JJ a)) (VP (VB b) (ADVP (RB c)) (NP (NN d) (. .)))))")
    scores = bracket_scores([found], [gold])
    assert scores == pytest.approx({"precision": 100, "recall": 500 / 6, "f1": 1000 / 11})
    assert tag_accuracy([found], [gold]) == 60
