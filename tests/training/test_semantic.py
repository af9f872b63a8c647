"""The recipe `semantic`, on tiny backbones."""

import collections
import dataclasses
import json

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.control.directions import named_directions
from lvae_jax.metrics.arrays import normalize_rows
from lvae_jax.models.generation import Decoding
from lvae_jax.models.samplers import SamplerModule
from lvae_jax.runtime import correction, reranking
from lvae_jax.runtime.runner import Runner
from lvae_jax.runtime.semantic_moves import SemanticMoves
from lvae_jax.runtime.text_rows import TextRows
from lvae_jax.runtime.trained_model import runner_of
from lvae_jax.semantics.conjugation import simple_clause
from lvae_jax.training.tasks import rewrites, semantic
from tests.codecs import grammar_roles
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
    small |= {"bottleneck__lexicon": 32}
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
    assert UNSEEN[1] in trained[0].reconstruct(UNSEEN, temperature=0)


def test_wordings_that_are_recovered_once_decode_as_those_inside_the_program(trained, monkeypatch):
    runner, z = runner_of(trained[0]), trained[0].encode(UNSEEN)[[0, 1, 1, 2, 3, 0]]
    expected = runner.decode(z, Decoding())
    monkeypatch.setattr("lvae_jax.models.spec._WIDE", 1)
    runner = dataclasses.replace(runner)
    assert runner.decode(z, Decoding()) == expected
    assert runner._wording_of.cache_info().misses == len(UNSEEN)


def test_a_vector_s_length_is_known_roughly_before_it_is_decoded(trained):
    model, texts = trained[0], [*UNSEEN, "Zed.", "My aunt and the cat waited outside."]
    found = runner_of(model).bottleneck.rough_lengths(model.encode(texts))
    tokens = runner_of(model).spec.tokenize(texts, "decoder").lengths
    np.testing.assert_allclose(found, tokens, rtol=0.3)


def test_many_short_sentences_are_padded_less_and_keep_their_vectors(trained, monkeypatch):
    texts, lengths, call = ["He sings.", "She sang."], [], Runner._call
    expected = trained[0].encode(texts)

    def recording(runner, function, inputs, **options):
        lengths.append(inputs[0].target.ids.shape[1])
        return call(runner, function, inputs, **options)

    monkeypatch.setattr(Runner, "_call", recording)
    monkeypatch.setattr("lvae_jax.runtime.autoencoder_runner._MANY_ROWS", 0)
    monkeypatch.setattr("lvae_jax.runtime.autoencoder_runner._SHORTEST", 8)
    np.testing.assert_allclose(trained[0].encode(texts), expected, atol=1e-4)
    assert lengths == [12]


def test_fine_tuning_on_text_without_plain_clauses_rehearses_built_in_ones(
    trained, unvalidated, tmp_path, monkeypatch
):
    blenders, batches = [], semantic.BlendBatches
    monkeypatch.setattr(
        semantic, "BlendBatches", lambda x, *a, **k: blenders.append(x) or batches(x, *a, **k)
    )
    monkeypatch.setattr(rewrites, "rehearsal_sentences", lambda: TEXTS[:9])
    monkeypatch.setattr(semantic, "rehearsal_sentences", lambda: TEXTS[:9])
    fragments = [f"{x} at home" for x in (*SUBJECTS, "outside", "aunt", "nurse", "cat", "The")]
    own = config(bottleneck__rehearsal=0.6)
    tuned = lvae.train(own, fragments, tmp_path, start_from=trained[0], steps=1)
    assert tuned.space_id == trained[0].space_id
    [blender] = blenders
    assert len(blender.rewrites) == 6
    blend = blender(np.arange(10, 16), np.random.default_rng(0))
    meanings = trained[0].encode([TEXTS[x.row - 10] for x in blender.rewrites])
    np.testing.assert_allclose(
        normalize_rows(blend.pooled[:, 0]),
        normalize_rows(meanings[:, trained[0].groups["meaning"]]),
        atol=1e-4,
    )


def test_a_model_of_text_without_plain_clauses_refuses_to_change_grammar(
    trained, unvalidated, tmp_path, capsys
):
    model = lvae.train(config(), [x.lower()[:-1] for x in TEXTS], tmp_path, steps=1)
    assert "will not learn to change a sentence's grammar" in capsys.readouterr().err
    with pytest.raises(lvae.InputError, match="--from english"):
        lvae.control.steer(model, "he walks outside", "past")
    with pytest.raises(lvae.InputError, match="--from english"):
        lvae.control.transfer(model, "he walks outside", "she waited")
    assert named_directions(model) == ("positive", "formal")
    assert named_directions(trained[0]) == lvae.control.DIRECTIONS


def test_the_rehearsed_clauses_are_plain_and_are_no_case_of_the_meaning_scores():
    sentences = rewrites.rehearsal_sentences()
    assert sum(simple_clause(x) is not None for x in sentences) > 0.7 * len(sentences)
    for split in ("validation", "test"):
        cases = repr(lvae.probes.read_cases(split))
        assert [x for x in sentences if x in cases] == []


def test_a_blend_decoder_is_copied_once_and_writes_what_lies_between(
    trained, unvalidated, tmp_path
):
    first, own = trained[0], config(bottleneck__blend_decoder=True)
    with pytest.raises(lvae.InputError, match="needs --from"):
        lvae.init(own, RECORDS)
    second = lvae.train(own, RECORDS, tmp_path / "second", start_from=first, steps=2)
    third = lvae.train(own, RECORDS, tmp_path / "third", start_from=second, steps=2)
    assert third.space_id == first.space_id
    for name, weight in first.params.trainable.items():
        np.testing.assert_array_equal(third.params.frozen[f"blend_decoder/{name}"], weight)
    z = first.encode(UNSEEN[:2]).mean(axis=0)
    broken = {name: -np.asarray(x) for name, x in third.params.trainable.items()}
    third = third.with_params(third.params._replace(trainable=broken))
    assert third.decode(z, temperature=0) != first.decode(z, temperature=0)
    assert third.decode(z) == first.decode(z)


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
    monkeypatch.setattr(reranking, "spell_wording", lambda *_: None)  # so it must be drawn
    assert model.decode(z) == UNSEEN[:2]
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


def test_each_rewrite_is_the_target_of_its_own_row(trained):
    model, blender = trained
    spell = runner_of(model).spec.tokenizers["decoder"].decode
    assert len(blender.rewrites) > 20
    assert blender.rewrites[-1][:3] == (0, TEXTS[0], "She walks outside.")
    for row, rewrite in enumerate(blender.rewrites, start=len(TEXTS)):
        assert spell(blender.tokens[np.array([row])].ids[None]) == [rewrite.target]


def test_the_prior_draws_vectors_of_the_texts_size(trained):
    import jax

    model, _ = trained
    drawn = runner_of(model).bottleneck.draw_from_prior(200, jax.random.key(0))
    real = model.encode(TEXTS[::20])
    for span in model.groups.values():
        sizes = [np.square(z[:, span]).mean() for z in (drawn, real)]
        np.testing.assert_allclose(*sizes, rtol=0.25)


def wording_of(model, z):
    """The weight of each token, by its text."""
    [found], tokenizer = (
        runner_of(model).wordings(z[None]),
        SemanticMoves.of_codec(model).tokenizer,
    )
    pairs = zip(found.ids.tolist(), found.weights.tolist(), strict=True)
    return {x: round(y, 2) for x, y in pairs if abs(y) > 0.05 and x != tokenizer.end}


def tokens_of(model, **weights):
    total = collections.Counter()
    for text, weight in weights.items():
        for token in SemanticMoves.of_codec(model).tokenizer.pieces([text])[0]:
            total[token] += weight
    return pytest.approx({x: y for x, y in total.items() if abs(y) > 0.05}, abs=0.03)


def decoded_vectors(model, monkeypatch):
    seen = []
    monkeypatch.setattr(model, "decode", lambda z, **_: seen.extend(z) or ["."] * len(z))
    return seen


def test_a_role_edit_adds_the_phrase_as_given_and_never_encodes_the_wanted_sentence(
    trained, monkeypatch
):
    model, encoded, encode = trained[0], [], trained[0].encode
    monkeypatch.setattr(model, "encode", lambda x, **own: encoded.extend(x) or encode(x, **own))
    seen = decoded_vectors(model, monkeypatch)
    asked = {"roles": {"ARG0": "them"}, "remove": "ARGM-LOC", "tags": "ARG0 V ARGM-LOC"}
    edit = lvae.control.edit(model, "He walks outside", rounds=0, labeller=grammar_roles, **asked)
    assert (edit.method, set(encoded)) == ("phrases", {"He walks outside", "He", "them", "outside"})
    assert wording_of(model, seen[0]) == tokens_of(model, walks=1, them=0.8)


def test_transfer_and_named_directions_move_the_form_alone(trained, monkeypatch):
    model = trained[0]
    seen, [z] = decoded_vectors(model, monkeypatch), model.encode("He walked outside.")
    lvae.control.transfer(model, "He walked outside.", "Does she wait?")
    lvae.control.steer(model, "He walked outside.", ["present", "question"])
    for moved in seen:
        past, present, _, negative, question, *_ = (moved - z)[model.groups["form"]]
        assert past < negative == 0 < present == question
        for group in ("meaning", "wording"):
            assert not (moved - z)[model.groups[group]].any()


def test_a_direction_keeps_what_its_pairs_share(trained):
    model, verbs = trained[0], ("walks", "sings", "waits", "works")
    old, new = ([f"{x} {verb} outside." for verb in verbs] for x in ("He", "She"))
    new[0] = "She walks at home."
    for targets in (new, new[::-1][:3]):
        step = lvae.control.direction(model, old, targets)
        assert wording_of(model, step) == tokens_of(model, He=-0.85, She=0.85)
    tense = lvae.control.direction(model, old, [f"She {VERBS[x]} outside." for x in verbs[:3]])
    assert np.flatnonzero(tense).tolist() == [model.groups["form"].start + n for n in (0, 1)]


def test_only_a_moved_meaning_replaces_the_word_that_stands_against_it(trained, monkeypatch):
    """To this encoder, "sings" is against the direction and "works" is for it."""
    model, runner = trained[0], runner_of(trained[0])
    z, meaning = model.encode(["She sings outside."] * 2), model.groups["meaning"]
    z[0, meaning] = np.pad([4.0, 1.0], (0, meaning.stop - 2)) * meaning.stop**0.5

    def meanings(self, texts):
        lean = [("works" in x) - ("sings" in x) for x in texts]
        topic = [x.startswith("She") and x.endswith("outside.") for x in texts]
        return np.pad(np.c_[lean, topic], ((0, 0), (0, meaning.stop - 2))) / 2

    def changes(self, word, lacking):
        return [correction._replaced(word, new) for new in ("", "works", "waits")]

    monkeypatch.setattr(correction._Search, "meanings", meanings)
    monkeypatch.setattr(correction._Search, "_changes", changes)
    monkeypatch.setattr(correction._Search, "_negated", lambda self, texts: {})
    monkeypatch.setattr(type(runner), "pretrained_nll", lambda self, x: 0.0 * x.lengths)
    monkeypatch.setattr(
        type(runner), "decode", lambda _, z, *a, **k: ["She sings outside."] * len(z)
    )
    assert model.decode(z) == ["She works outside.", "She sings outside."]


def test_a_sampler_learns_no_wording_and_moves_none(trained):
    from flax import nnx

    model, config = trained[0], lvae.recipes.ppvae().sampler
    width = model.groups["wording"].start
    sampler = SamplerModule(config, width, model.latent_size - width, (2,), nnx.Rngs(0))
    z, wanted = model.encode(UNSEEN), np.ones((len(UNSEEN), 1), int)
    moved = np.asarray(nnx.jit(SamplerModule.move_to)(sampler, z, wanted))
    assert (moved != z).any(axis=0).tolist() == (np.arange(model.latent_size) < width).tolist()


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


@pytest.mark.parametrize(
    ("text", "form", "faults"),
    [
        ("The doctor will visit the patients.", "future", 0),
        ("The doctors will visit the patients.", "future", 1),
        ("The doctors visit the patients.", "plural", 0),
        ("The patients will visit the doctor.", "future", 2),
        ("The patients are visited by the doctor.", "passive", 0),
    ],
)
def test_a_candidate_that_changes_more_than_its_form_needs_is_faulted(text, form, faults):
    asked = collections.defaultdict(bool, {form: True})
    assert reranking._needless_changes("The doctor visits the patients.", text, asked) == faults
