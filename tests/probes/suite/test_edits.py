import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.data.example import Example
from lvae_jax.probes.suite.edits import RoleChange, draw_role_changes, is_correct_edit
from tests.codecs import BagOfWords, OneHotGrammar
from tests.support import SENTENCES, role_rows

PASSIVE = "a cat is seen by dogs", ["ARG1", "ARG1", "O", "V", "ARG0", "ARG0"]


@pytest.mark.parametrize(
    ("role", "content", "said", "right"),
    [
        ("ARG1", "cows", "Cows are seen by dogs.", True),
        ("ARG1", "cows", "cows were seen by dogs", False),
        ("ARG1", "cows", "a cows is seen by dogs", False),
        ("ARG1", "cows", "dogs are seen by cows", False),
        ("ARG1", "cows", "cows are seen by dog", False),
        ("ARG0", "us", "a cat is seen by us", True),
        ("ARG0", "us", "a cat are seen by us", False),
        ("ARG0", "us", "a cat is seen by dogs", False),
        ("V", "eat", "a cat is eaten by dogs", True),
        ("V", "eat", "a cat is seen by dogs", False),
        ("V", "eat", "", False),
    ],
)
def test_the_judge_allows_agreement_and_nothing_else(role, content, said, right):
    assert is_correct_edit(RoleChange(*PASSIVE, role, content), said) is right


def test_each_change_gives_a_role_the_phrase_of_another_sentence():
    examples = [Example(row["text"], row) for row in role_rows()]
    changes = draw_role_changes(examples, 99, np.random.default_rng(0))
    assert [change.text for change in changes] == SENTENCES
    assert {change.role for change in changes} == {"ARG0", "V", "ARG1"}
    assert not any(is_correct_edit(change, change.text) for change in changes)


def test_the_report_shows_edits_and_counts_only_real_successes(labellers, tmp_path):
    codecs = {"bag": BagOfWords(SENTENCES), "stuck": BagOfWords(["owls hoot"])}
    results = lvae.probe(codecs, role_rows(), tmp_path / "report", only=["edits"], trials=8)
    bag, stuck = (model["probes"]["edits"] for model in results["models"])
    assert all(
        x["success"] == (x["role"] == "ARG0") for x in bag["examples"]
    )  # all that it can say
    assert 0 < bag["scores"]["success"]["value"] == bag["scores"]["verified"]["value"] < 1
    assert bag["scores"]["wrongly_verified"]["value"] == stuck["scores"]["success"]["value"] == 0
    page = (tmp_path / "report" / "report.html").read_text()
    assert '<section id="edits">' in page
    assert "not as asked, not verified" in page


def test_a_codec_that_knows_only_the_data_s_sentences_is_skipped():
    results = lvae.probe(OneHotGrammar(), "grammar:test", only=["edits"], annotate=False, limit=20)
    assert (
        "the codec failed on a changed sentence (KeyError"
        in results["models"][0]["skipped"]["edits"]
    )
