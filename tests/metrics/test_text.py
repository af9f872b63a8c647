import math
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu, sentence_bleu
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from sklearn.metrics import mean_squared_error
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from lvae_jax import InputError
from lvae_jax.metrics import text
from lvae_jax.metrics.text import (
    bleu1,
    bracket_scores,
    definition_scores,
    lookup_scores,
    mover_score,
    predicate_scores,
    reconstruction_scores,
    sense_bleu,
    span_scores,
    tag_accuracy,
    word_movers_distance,
)
from lvae_jax.semantics import Frame, Roles, Tree

words = st.lists(st.sampled_from("abcde"), min_size=1, max_size=8)


def test_bleu1_by_hand():
    assert bleu1("a b c", "a b d e") == pytest.approx(0.4777, abs=1e-4)
    assert bleu1("", "a") == 0


@given(words, words)
def test_bleu1_equals_nltk(said, wanted):
    with warnings.catch_warnings(action="ignore"):
        reference = sentence_bleu([wanted], said, weights=(1,))
    assert bleu1(" ".join(said), " ".join(wanted)) == pytest.approx(reference)


def test_corpus_scores():
    said = ["the cat sat on the mat", "a dog ran in the  park today"]
    wanted = ["the cat sat on a mat here", "a dog ran in the park today"]
    scores = reconstruction_scores(said, wanted)
    reference = corpus_bleu([[text.split()] for text in wanted], [text.split() for text in said])
    assert scores["bleu"] == pytest.approx(100 * reference)
    assert scores["exact_match"] == 0.5


WORDS = ["cat", "dog", "fish", "tree", "rock", "sky"]
POINTS = np.random.default_rng(0).normal(size=(6, 4))
UNIT = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)


def distance(first, second):
    table = dict(zip(WORDS, POINTS, strict=True))
    return word_movers_distance(first, second, lambda ws: [table.get(w, np.zeros(4)) for w in ws])


def test_equal_bags_are_at_distance_zero():
    assert distance("The cat and a dog ?", "dog unheard cat") == pytest.approx(0, abs=1e-9)


def test_bags_of_equal_size_cost_their_best_assignment():
    costs = cdist(UNIT[:3], UNIT[3:])
    wanted = costs[linear_sum_assignment(costs)].mean()
    assert distance("cat dog fish", "tree rock sky") == pytest.approx(wanted)
    assert distance("tree rock sky", "cat dog fish") == pytest.approx(wanted)


def test_repeated_words_weigh_more():
    assert distance("cat cat dog", "cat") == pytest.approx(np.linalg.norm(UNIT[0] - UNIT[1]) / 3)


@pytest.mark.parametrize("empty", ["", "the", "unheard"])
def test_a_sentence_without_content_has_no_distance(empty):
    assert math.isnan(distance(empty, "cat"))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_lookup_scores_by_hand():
    targets = np.array([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]])
    predicted = np.array([[2.0, 0.0], [4.0, 3.0], [0.0, 0.0]])  # first, second, tied with all
    wanted = {"mse": (1 + 20 + 1) / 6, "cosine": (1 + 0.6 + 0) / 3, "rank": (1 + 2 + 3) / 9}
    assert lookup_scores(predicted, targets) == pytest.approx(wanted)


def test_lookup_scores_agree_with_scikit_learn_across_blocks(monkeypatch):
    monkeypatch.setattr(text, "_COSINES_AT_ONCE", 7 * 50)
    targets = normal(50, 8)
    targets[3] = 0
    predicted = targets + 2 * normal(50, 8, seed=1)
    cosines = cosine_similarity(predicted, targets)
    assert lookup_scores(predicted, targets) == pytest.approx(
        {
            "mse": mean_squared_error(targets, predicted),
            "cosine": cosines.diagonal().mean(),
            "rank": rankdata(-cosines, "max", axis=1).diagonal().mean() / 50,
        }
    )


@pytest.mark.parametrize("copies", [1, 3])
def test_perfect_predictions_rank_with_the_copies_of_their_target(copies):
    targets = np.tile(normal(101, 256).astype(np.float32), (copies, 1))
    scores = lookup_scores(targets, targets)
    assert scores == {"mse": 0, "cosine": pytest.approx(1), "rank": 1 / 101}


def test_all_the_cosines_are_never_held_at_once():
    targets = normal(10_000, 8)  # which would take 800 MB
    tracemalloc.start()
    try:
        rank = lookup_scores(normal(10_000, 8, seed=1), targets)["rank"]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rank == pytest.approx(0.5, abs=0.02)
    assert peak < 100e6


def test_sense_bleu_by_hand():
    assert sense_bleu("a b c d x", "a b c d e f") == pytest.approx(
        math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    )
    stand_ins = math.log(4) / 10 / 2 * math.log(4) / 20 / 1  # for no trigram and no 4-gram
    assert sense_bleu("a b x d", "a b c d") == pytest.approx((3 / 4 * 1 / 3 * stand_ins) ** 0.25)
    assert sense_bleu("a b x d", "a b c d", smoothed=False) == 0


sentences = st.lists(st.sampled_from("abc"), max_size=9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("smoothed", [True, False])
@settings(max_examples=300)
@given(sentences, sentences)
def test_sense_bleu_agrees_with_nltk(smoothed, said, wanted):
    smoothing = SmoothingFunction().method4 if smoothed else None
    expected = sentence_bleu([wanted], said, smoothing_function=smoothing)
    found = sense_bleu(" ".join(said), " ".join(wanted), smoothed=smoothed)
    assert found == pytest.approx(expected, abs=1e-12)


def test_lemma_bleu_accepts_another_sense_of_the_same_lemma_only():
    references = ["edge of a river", "keeps money for people", "to tilt an aircraft"]
    lemmas = [("bank", "noun"), ("bank", "noun"), ("bank", "verb")]
    scores = definition_scores([references[0]] * 3, references, lemmas)
    assert scores == pytest.approx({"sense_bleu": 1 / 3, "lemma_bleu": 2 / 3, "bleu1": 1 / 3})


def test_definition_scores_pass_on_the_choice_of_smoothing():
    scores = definition_scores(["a b x d"], ["a b c d"], ["w"], smoothed=False)
    assert scores == {"sense_bleu": 0, "lemma_bleu": 0, "bleu1": 0.75}


def test_mover_score_by_hand():
    east, north = [3.0, 0.0], [0.0, 0.5]
    assert mover_score(np.array([east, north]), np.array([north, east])) == pytest.approx(1)
    assert mover_score(np.array([east]), np.array([east, north])) == pytest.approx(1 - 2**0.5 / 2)
    assert mover_score(np.array([east]), -np.array([east])) == pytest.approx(-1)


def test_mover_score_is_the_best_pairing_of_equal_shares():
    said, wanted = normal(4, 16), normal(6, 16, seed=1)
    costs = cdist(normalize(said).repeat(3, axis=0), normalize(wanted).repeat(2, axis=0))
    assert mover_score(said, wanted) == pytest.approx(
        1 - costs[linear_sum_assignment(costs)].mean()
    )


@pytest.mark.parametrize(
    ("score", "arguments", "message"),
    [
        (lookup_scores, (np.ones((1, 2)), np.ones((3, 2))), r"shape \(1, 2\), but targets"),
        (lookup_scores, (np.full((1, 2), np.nan), np.ones((1, 2))), "predicted holds NaN"),
        (mover_score, (np.ones((0, 2)), np.ones((3, 2))), "hypothesis must be one or more rows"),
        (mover_score, (np.ones((1, 2)), np.ones((3, 4))), "width 2, but reference 4"),
        (definition_scores, (["a"], ["a", "b"], ["w"]), "1 hypotheses, 2 references"),
        (definition_scores, ([], [], []), "at least one"),
    ],
)
def test_what_cannot_be_scored_is_refused(score, arguments, message):
    with pytest.raises(InputError, match=message):
        score(*arguments)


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
