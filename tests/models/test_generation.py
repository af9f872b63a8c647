"""The searches on a toy model whose next token depends on the two before it."""

import itertools
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_softmax, softmax

from lvae_jax import InputError
from lvae_jax.models.generation import Decoding, beam_search, fast_argmax, filter_logits, generate

ROWS, VOCABULARY, LENGTH, END = 12, 4, 4, 0
LIMITS = {"start": 1, "end": END, "length": LENGTH}
LOGITS = np.random.default_rng(1).normal(size=(ROWS, VOCABULARY, VOCABULARY, VOCABULARY))


def step(previous, index, cache):
    row, before = cache
    return jnp.asarray(LOGITS, jnp.float32)[row, before, previous], (row, previous)


def log_prob_step(previous, index, cache):
    logits, cache = step(previous, index, cache)
    return jax.nn.log_softmax(logits), cache


def cache_of(rows):
    return jnp.asarray(rows), jnp.ones(len(rows), jnp.int32)


def sentences(row):
    """Every sentence that can be said, padded with END, with its log-probability and length."""
    for ids in itertools.product(range(VOCABULARY), repeat=LENGTH):
        length = ids.index(END) + 1 if END in ids else LENGTH
        if not any(ids[length:]):
            history = (1, 1, *ids)
            scores = (log_softmax(LOGITS[row, *history[i : i + 2]])[ids[i]] for i in range(length))
            yield ids, sum(scores), length


def run(rows, **decoding):
    keys = jax.random.split(jax.random.key(0), len(rows))
    return generate(step, cache_of(rows), keys, Decoding(**decoding), **LIMITS).tolist()


def search(**decoding):
    rows = np.repeat(range(ROWS), decoding["beams"])
    ids, _ = beam_search(log_prob_step, cache_of(rows), ROWS, Decoding(**decoding), **LIMITS)
    return ids[:, 0].tolist()


def test_greedy_takes_the_likeliest_token_until_the_end():
    wanted = []
    for row in range(ROWS):
        ids = [1, 1]
        for _ in range(LENGTH):
            ids.append(END if ids[-1] == END else int(LOGITS[row, *ids[-2:]].argmax()))
        wanted.append(ids[2:])
    rows = np.arange(ROWS)
    assert run(rows) == wanted
    assert run(rows, top_k=1) == run(rows, top_p=1e-6) == run(rows, temperature=0) == wanted
    assert search(beams=1) == wanted


def test_rows_that_move_to_smaller_batches_say_what_they_would_have_said():
    rows, limits, sizes = np.arange(40) % ROWS, np.arange(40) % 6, set()

    def noting(previous, index, cache):
        sizes.add(len(previous))
        return step(previous, index, cache)

    keys, decoding = jax.random.split(jax.random.key(0), 40), Decoding(temperature=1.0)
    found = generate(
        noting, cache_of(rows), keys, decoding, **LIMITS, limits=limits, drop_finished=True
    )
    wanted = np.where(np.arange(LENGTH) < limits[:, None], run(rows, temperature=1.0), END)
    np.testing.assert_array_equal(found, wanted)
    assert sizes == {40, 32, 16, 8}


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_search(penalty):
    best = [max(sentences(row), key=lambda s: s[1] / s[2] ** penalty)[0] for row in range(ROWS)]
    found = search(beams=128, length_penalty=penalty)
    assert found == [list(ids) for ids in best]
    assert found != run(np.arange(ROWS))


def test_the_beams_are_the_best_sentences_with_their_log_probabilities():
    decoding = Decoding(beams=128)
    ids, log_probs = beam_search(log_prob_step, cache_of(np.zeros(128, int)), 1, decoding, **LIMITS)
    best = sorted(sentences(0), key=lambda sentence: -sentence[1])[:5]
    assert ids[0, :5].tolist() == [list(sentence[0]) for sentence in best]
    np.testing.assert_allclose(log_probs[0, :5], [sentence[1] for sentence in best], atol=1e-5)


def test_sampled_sentences_follow_the_models_distribution():
    draws = 20_000
    counts = Counter(map(tuple, run(np.zeros(draws, int), temperature=1.0)))
    observed, expected = zip(
        *((counts[s[0]], draws * np.exp(s[1])) for s in sentences(0)), strict=True
    )
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize(
    "decoding",
    [
        {"temperature": 0.5},
        {"top_k": 5},
        {"top_p": 0.7},
        {"temperature": 2, "top_k": 9, "top_p": 0.9},
    ],
)
def test_filters_match_a_sorted_reference(decoding):
    ours = jax.jit(lambda logits: jax.nn.softmax(filter_logits(logits, Decoding(**decoding))))

    @given(st.integers(0, 2**32 - 1))
    def check(seed):
        logits = np.random.default_rng(seed).normal(0, 2, 30)
        order = np.argsort(-logits)[: decoding.get("top_k")]
        ranked = softmax(logits[order] / decoding.get("temperature", 1))
        kept = ranked.cumsum() - ranked < decoding.get("top_p", 2)
        wanted = np.zeros(30)
        wanted[order[kept]] = ranked[kept] / ranked[kept].sum()
        np.testing.assert_allclose(ours(logits[None].astype("f"))[0], wanted, atol=1e-5)

    check()


def test_beams_and_sampling_exclude_each_other():
    with pytest.raises(InputError, match="beams cannot be combined"):
        Decoding(beams=2, top_p=0.9)


def test_the_likeliest_token_is_numpy_s_with_ties_and_broken_rows():
    logits = np.random.default_rng(0).integers(-3, 3, (40, 9)).astype("f")
    logits[0], logits[1], logits[2, 4] = -np.inf, np.nan, np.inf
    np.testing.assert_array_equal(fast_argmax(logits), logits.argmax(axis=1))
