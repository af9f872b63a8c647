"""The recipe `semantic`, on tiny backbones."""

import collections
import dataclasses
import json

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.runtime.text_rows import TextRows
from lvae_jax.runtime.trained_model import runner_of
from lvae_jax.training.tasks import semantic
from tests.every_recipe import smallest

SUBJECTS = ("He", "She", "The cat", "My aunt", "A nurse")
VERBS = {"walks": "walked", "sings": "sang", "waits": "waited", "works": "worked"}
TEXTS = [
    f"{subject} {verb} {place}."
    for subject in SUBJECTS
    for verb in (*VERBS, *VERBS.values())
    for place in ("outside", "at home")
]
RECORDS = [{"text": text} for text in TEXTS]
RECORDS[16] |= {"rewrite_of": TEXTS[0], "change": "he to she"}
UNSEEN = ["My aunt at home sang.", "A cat waits.", "She works at a nurse.", "Zed waited."]


def config(**changes):
    small = {"bottleneck__components": 4, "bottleneck__candidates": 24, "max_length": 16}
    return smallest("semantic", training__steps=30, **small | changes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The model, and what made its batches."""
    blenders, batches = [], semantic.BlendBatches

    def recording(blender, *arguments, **batching):
        blenders.append(blender)
        return batches(blender, *arguments, **batching)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(semantic, "BlendBatches", recording)
        model = lvae.train(config(), RECORDS, tmp_path_factory.mktemp("run"), checkpoint_every=30)
    return model, blenders[0]


def test_it_says_sentences_that_it_never_saw(trained):
    assert trained[0].decode(trained[0].encode(UNSEEN)) == UNSEEN


def test_the_groups_cover_the_vector_and_the_form_reads_the_grammar(trained):
    model, _ = trained
    meaning, form, wording = model.groups.values()
    assert list(model.groups) == ["meaning", "form", "wording"]
    assert (meaning.start, meaning.stop, form.stop, wording.stop) == (
        0,
        form.start,
        wording.start,
        1024,
    )
    z = model.encode(
        ["He walked outside.", "He will sing.", "Does she wait?", "She does not work."]
    )
    length = np.linalg.norm(z[:, meaning], axis=1)
    np.testing.assert_allclose(length, meaning.stop**0.5, rtol=1e-5)
    past, _, future, negative, question = (z[:, form] / (0.1 * length[:, None]) > 0.5).T[:5]
    assert np.array([past, future, question, negative]).tolist() == np.eye(4).tolist()


def test_the_loss_is_that_of_the_distribution_which_decoding_uses(trained):
    """The loss reads only the boosted tokens' logits, whereas decoding changes all of them."""
    import jax

    runner = runner_of(trained[0])
    z = trained[0].encode(UNSEEN).mean(axis=0, keepdims=True)
    target = runner.spec.tokenize(UNSEEN[1:2], "decoder")

    @jax.jit
    def stepwise(weights, ids):
        network = runner.spec.module.fill(weights)
        decoder, steering, given = network.steered_decoder(z, lvae.Batch())
        steer = steering(given)

        def step(carried, token):
            index, previous, state = carried
            logits, state = decoder.step(previous[None], index, state, steer)
            return (index + 1, token, state), jax.nn.log_softmax(logits)[0, token]

        first = np.int32(0), np.int32(decoder.start), decoder.initial_state(1, len(ids), steer)
        return -jax.lax.scan(step, first, ids)[1].sum()

    wanted = stepwise(runner.weights, target.ids)
    assert wanted > 1
    np.testing.assert_allclose(runner.nll(TextRows(target=target), z), [wanted], rtol=1e-3)


def test_a_row_decodes_alike_in_any_company(trained):
    model, _ = trained
    z = model.encode(UNSEEN)
    z = (z + np.roll(z, 1, axis=0)) / 2
    assert model.decode(z) == model.decode(z[::-1])[::-1]


def test_a_candidate_with_the_vectors_wording_replaces_a_greedy_mistake(trained, monkeypatch):
    model, runner = trained[0], type(runner_of(trained[0]))

    def decode(self, z, decoding, *_, draws=None, **__):
        if draws is None:
            return ["My aunt sang.", UNSEEN[1]] * (len(z) // 2)
        assert len(z) == len(set(draws))  # the row that was right is not decoded again
        return ["He walks outside.", "My aunt sang at home.", UNSEEN[0], *TEXTS][: len(z)]

    monkeypatch.setattr(runner, "decode", decode)
    assert model.decode(z := model.encode(UNSEEN[:2])) == UNSEEN[:2]
    assert model.decode(z, temperature=0)[0] == "My aunt sang."
    report = lvae.probe(model, UNSEEN[:2], only="reconstruction", annotate=False)
    assert "My aunt sang." in json.dumps(report)


def test_between_two_sentences_one_about_both_beats_either(trained, monkeypatch):
    model, runner = trained[0], type(runner_of(trained[0]))
    ends, both = ["My aunt sings at home.", "The cat waited outside."], "My aunt waited outside."
    meanings = {ends[0]: [1, 0, 0], ends[1]: [0, 1, 0], both: [0.45, 0.45, 0.77]}
    z = model.encode(ends)

    def decode(self, z, decoding, *_, draws=None, **__):
        return [ends[0]] * len(z) if draws is None else [both if n == 3 else ends[1] for n in draws]

    def pooled(self, tokens):
        rows = (
            tokens.ids[start : start + n]
            for start, n in zip(tokens.starts, tokens.lengths, strict=True)
        )
        return np.array([by_ids[row.tobytes()] for row in rows])

    by_ids = {
        runner_of(model).spec.tokenize([x], "encoder").ids.tobytes(): y for x, y in meanings.items()
    }
    monkeypatch.setattr(runner, "decode", decode)
    monkeypatch.setattr(runner, "pooled", pooled)
    monkeypatch.setattr(runner, "pretrained_nll", lambda self, tokens: 1.0 * tokens.lengths)
    assert model.decode(np.linspace(*z, 11)[[1, 2, 5, 8]]) == [ends[0], ends[0], both, ends[1]]


def test_the_ends_of_a_blend_share_its_rare_words_between_them(trained):
    """An end gains only by the words that the other end lacks."""
    blender = dataclasses.replace(trained[1], odds=np.full_like(trained[1].odds, -6))
    row, other = TEXTS.index("He walks outside."), TEXTS.index("He sings at home.")
    [coverage] = blender._coverage(np.array([row]), np.array([other]))
    found = {
        text: coverage[TEXTS.index(text)] for text in ("He waits at home.", "She sings outside.")
    }
    assert found["He waits at home."] < found["She sings outside."]


def test_an_analogy_adds_up_to_its_target(trained):
    _, blender = trained
    for row in range(40):
        total = collections.Counter()
        for term in blender._analogy(row, np.random.default_rng(row)):
            for token in term.ids:
                total[token] += term.wording
        assert +total == collections.Counter(blender.tokens[np.array([row])].ids)
        assert not -total


def test_each_rewrite_is_of_its_own_source(trained):
    model, blender = trained
    spell = runner_of(model).spec.tokenizers["decoder"].decode

    def words(row):
        return spell(blender.tokens[np.array([row])].ids[None])[0].lower()[:-1].split()

    assert len(blender.rewrites.sources) > 20
    *by_rule, given = blender.rewrites.sources
    assert (given, words(len(blender.tokens) - 1)) == (0, ["she", "walks", "outside"])
    for row, source in enumerate(by_rule, start=len(TEXTS)):
        assert words(row) != words(source)
        assert {words(source)[0], words(source)[-1]} <= set(words(row))


def test_the_prior_draws_vectors_of_the_texts_size(trained):
    import jax

    model, _ = trained
    drawn = runner_of(model).bottleneck.draw_from_prior(200, jax.random.key(0))
    real = model.encode(TEXTS[::20])
    for span in model.groups.values():
        sizes = [np.square(z[:, span]).mean() for z in (drawn, real)]
        np.testing.assert_allclose(*sizes, rtol=0.25)


def test_transfer_needs_a_syntax_group(trained):
    with pytest.raises(lvae.InputError, match="syntax group"):
        lvae.control.transfer(trained[0], *UNSEEN[:2])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder__tuning": "lora"}, "needs encoder.tuning=frozen"),
        ({"encoder__whiten": 8}, "needs encoder.whiten=0"),
        ({"condition": "prompt"}, "needs condition=none"),
        ({"bottleneck__size": 40}, "bottleneck.size must be at least"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, message, tmp_path):
    with pytest.raises(lvae.InputError, match=message):
        lvae.train(config(**changes), TEXTS, tmp_path / "run")
    assert not (tmp_path / "run").exists()
