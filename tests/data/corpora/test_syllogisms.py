"""The generated inference steps."""

import itertools
import re
from collections import Counter, defaultdict

import pytest

from lvae_jax.data.corpora.syllogisms import SIZES, generate
from lvae_jax.semantics.inference import TYPES


@pytest.fixture(scope="module")
def splits():
    return {split: generate(split) for split in SIZES}


def pair_of(step):
    return frozenset(step.annotations["premises"])


def test_each_split_has_its_size_and_a_fair_share_of_every_type(splits):
    for split, steps in splits.items():
        counts = Counter(step.annotations["type"] for step in steps)
        assert len(steps) == SIZES[split]
        assert set(counts) == set(TYPES)
        assert min(counts.values()) > 0.04 * len(steps)


def test_a_split_is_the_same_each_time(splits):
    assert generate("validation") == splits["validation"]


def test_no_pair_of_premises_is_in_two_splits(splits):
    for one, other in itertools.combinations(splits.values(), 2):
        assert set(map(pair_of, one)).isdisjoint(map(pair_of, other))


def test_the_type_decides_the_conclusion(splits):
    by_pair = defaultdict(list)
    for step in splits["train"]:
        by_pair[pair_of(step)].append(step)
    for steps in by_pair.values():
        assert len({x.annotations["type"] for x in steps}) == len(steps)
        assert len({x.text for x in steps}) == len(steps)
    assert sum(len(steps) > 1 for steps in by_pair.values()) > 0.75 * len(by_pair)


def test_the_order_of_the_premises_varies(splits):
    steps = [x.annotations for x in splits["train"] if x.annotations["type"] == "COND-FRAME"]
    rule_first = sum(x["premises"][0].startswith(("if ", "when ")) for x in steps)
    assert 0.35 < rule_first / len(steps) < 0.65


def test_sentences_are_plain_and_articles_agree(splits):
    for step in splits["train"]:
        assert len(pair_of(step) | {step.text}) == 3
        for text in (*pair_of(step), step.text):
            assert re.fullmatch(r"[a-z]+( [a-z,]+)+", text)
            assert not re.search(r"\ba [aeiou]|\ban [^aeiou]", text)
