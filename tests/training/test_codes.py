"""T5VQVAE, from training to its probes."""

import json
import shutil

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.data.streaming import DiskTokens
from lvae_jax.data.tokens import TokenRows
from lvae_jax.training.tasks.sequence import starting_states
from tests.sequences import all_weights, small_codes
from tests.support import SENTENCES, records, role_rows, write_rows

TEXTS = SENTENCES * 4
A, B = SENTENCES[1], SENTENCES[10]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("codes") / "run"
    lvae.train(small_codes(), TEXTS, folder, checkpoint_every=60)
    return folder


@pytest.fixture(scope="module")
def codes(folder):
    return lvae.load(folder)


@pytest.fixture
def tagged(tmp_path):
    return write_rows(tmp_path / "roles.jsonl", role_rows())


def test_it_reconstructs_and_logs_the_use_of_its_codes(codes, folder):
    assert codes.reconstruct(SENTENCES) == SENTENCES
    last = records(folder)[-1]
    assert 5 < last["code_perplexity"] <= 48 * last["code_usage"] + 1e-3
    assert {"commitment", "codes_revived"} <= last.keys()


def test_indices_and_vectors_decode_alike(codes):
    indices, vectors = codes.encode(SENTENCES, indices=True), codes.encode(SENTENCES)
    assert codes.decode(indices) == codes.decode(vectors) == SENTENCES
    assert codes.decode([row[row >= 0].tolist() for row in indices]) == SENTENCES
    wanted = np.where(indices[..., None] >= 0, codes.codebook[indices], 0)
    np.testing.assert_array_equal(vectors.reshape(wanted.shape), wanted)


def test_evaluation_counts_bits_and_changes_no_state(codes):
    before, indices = all_weights(codes), codes.encode(SENTENCES, indices=True)
    scores = lvae.evaluate(codes, SENTENCES)
    assert scores["bits_per_sentence"] == pytest.approx((indices >= 0).sum() / 16 * np.log2(48))
    assert scores["code_usage"] == pytest.approx(len(set(indices[indices >= 0])) / 48)
    assert scores["entropy_bits_per_sentence"] < scores["bits_per_sentence"]
    assert lvae.evaluate(codes, SENTENCES) == scores
    np.testing.assert_equal(all_weights(codes), before)


@pytest.mark.parametrize("with_last", [True, False])
def test_codes_start_at_real_tokens_only(with_last):
    rows = TokenRows.of([[1, 2, 9], [3, 9], [4, 5, 6, 7, 9]], [False] * 3)

    def read(tokens):
        return list(tokens.padded(np.arange(len(tokens)), 8).ids[..., None])

    (stored := DiskTokens()).append(rows)
    found = starting_states(stored, read, 30, 0, with_last=with_last)
    assert set(found.ravel()) == {*range(1, 8), *[9] * with_last}


def test_a_resumed_run_and_an_export_equal_the_unbroken_run(codes, folder, tmp_path):
    broken = shutil.copytree(folder, tmp_path / "run")
    shutil.rmtree(broken / "checkpoints" / "120")
    resumed = lvae.train(small_codes(), TEXTS, broken, checkpoint_every=60)
    for other in (resumed, lvae.load(lvae.export(broken, tmp_path / "model"))):
        np.testing.assert_equal(all_weights(other), all_weights(codes))


def test_rows_that_only_fill_a_batch_train_no_code(tmp_path):
    config = small_codes(training__steps=1, bottleneck__decay=0, bottleneck__dead_below=0)
    model = lvae.train(config, SENTENCES[:3], tmp_path)
    tokens = (model.encode(SENTENCES[:3], indices=True) >= 0).sum()
    assert all_weights(model)["bottleneck/counts"].sum() == tokens


@pytest.mark.large
def test_a_gumbel_codebook_learns_too(tmp_path):
    model = lvae.train(small_codes("gumbel"), TEXTS, tmp_path, checkpoint_every=120)
    assert model.decode(model.encode(SENTENCES, indices=True)) == SENTENCES
    assert model.decode(model.encode(SENTENCES)) == SENTENCES


@pytest.mark.parametrize("path", ["linear", "spherical", "stepwise", "aligned"])
def test_a_path_leads_from_one_sentence_to_the_other(codes, path):
    found = lvae.probes.interpolate(codes, A, B, path=path, steps=16)
    assert (found.sentences[0], found.sentences[-1]) == (A, B)
    assert 0 < found.smoothness <= 1


def test_a_traversal_begins_at_the_sentence_and_changes_one_code(codes):
    found = lvae.probes.traverse(codes, A, dimensions=1, steps=16)
    [own] = codes.encode(A, indices=True)
    assert (found.sentences[0], found.values[0], found.distances[0]) == (A, own[1], 0)
    rows = [[own[0], code, *own[2:]] for code in found.values]
    assert (len(set(found.values)), found.sentences) == (16, codes.decode(rows))


def test_an_analogy_in_codes(codes):
    found = lvae.probes.arithmetic(codes, A, minus=A, plus="birds need water")
    assert found.sentences == ["birds need water"]


def test_what_a_code_stands_for(codes, tagged):
    [found] = lvae.probes.code_meanings(codes, tagged, word="Water", n=1)
    assert (found.words, found.roles) == ({"water": 1}, {"ARG1": 1})
    assert found.recall["ARG1"] == found.count / 16
    assert found.examples[0].endswith("need [water]")
    assert lvae.probes.code_meanings(codes, tagged, codes=int(found.code)) == [found]


def test_the_commands(cli, folder, tagged, tmp_path):
    for form in ([], ["--indices", "--force"]):
        assert cli("encode", folder, *SENTENCES, "--out", tmp_path / "z.npy", *form)[0] == 0
        assert cli("decode", folder, tmp_path / "z.npy")[1].splitlines() == SENTENCES
    assert np.load(tmp_path / "z.npy").dtype == np.int32
    assert (
        "water 100%\n    ARG1 100%" in cli("codes", folder, "--data", tagged, "--word", "water")[1]
    )


def test_the_report_shows_codes_and_their_paths(cli, folder, tagged, tmp_path):
    only = "--only", "reconstruction,codes,interpolation,arithmetic,traversal,edits"
    status, out, err = cli(
        "probe", folder, "--data", tagged, "--out", tmp_path, "--trials", 2, "--json", *only
    )
    assert status == 0, err
    [found] = json.loads(out)["models"]
    assert found["probes"]["reconstruction"]["scores"]["bleu1"]["value"] == 1
    assert list(found["skipped"]) == ["edits"]
    commonest = found["probes"]["codes"]["codes"][0]
    page = (tmp_path / "report.html").read_text()
    assert commonest["count"] >= 4
    assert "stepwise" in page
    assert next(iter(commonest["words"])) in page


@pytest.mark.parametrize(
    ("z", "message"),
    [
        ([[1, 48]], "row 1 has the code 48; they run from 0 to 47"),
        ([[1], [-2]], "row 2 has the code -2"),
        ([[-1, -1]], "row 1 has 0 codes"),
        ([[1] * 99], "row 1 has 99 codes"),
        ([[0.5, 1]], "896"),
    ],
)
def test_bad_codes_are_named(codes, z, message):
    with pytest.raises(lvae.InputError, match=message):
        codes.decode(z)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("infer CODES a b", "train it on premises"),
        ("sample CODES", "has no prior"),
        ("traverse CODES cats --walk ou", "only the dimension walk"),
        ("codes CODES --data DATA --code 48", "at most 47"),
        ("codes CODES --data DATA --word zebra", "'zebra' is not in these sentences"),
        ("codes GAUSSIAN --data DATA", "has no codes"),
        ("encode GAUSSIAN cats --indices --out z.npy", "has no codebook"),
        ("interpolate GAUSSIAN a b --path stepwise", "stepwise"),
        ("train t5vqvae --data DATA --out OUT --set terms=kl", "needs a posterior"),
        ("train t5vqvae --data DATA --out OUT --encoder lstm", "must be a transformer"),
        ("train inn --base CODES --data DATA --out OUT", "base"),
        ("edit CODES cats --role ARG0=dogs", "one vector"),
    ],
)
def test_misuse_gets_one_line(arguments, message, cli, folder, run, tagged, tmp_path):
    names = {"CODES": folder, "GAUSSIAN": run, "DATA": tagged, "OUT": tmp_path / "out"}
    status, _, err = cli(*(names.get(word, word) for word in arguments.split()))
    assert (status, len(err.splitlines())) == (2, 1), err
    assert message in err
    assert not names["OUT"].exists()
