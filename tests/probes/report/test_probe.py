"""`lvae probe` from end to end, mostly on a codec whose answers are known."""

import json
import os
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import spearmanr

import lvae_jax as lvae
from lvae_jax.data.corpora import grammar
from lvae_jax.probes.report.page import word_diff
from lvae_jax.probes.suite.run import PROBES
from tests.codecs import Numbers, OneHotGrammar
from tests.support import compilations

TEXTS = [example.text for example in grammar.generate("test")]
QUICK = {"limit": 400, "factors": ["tense", "negation", "number"], "labels": ["tense", "V"]}


@pytest.fixture(scope="module")
def probed(optimized, tmp_path_factory):
    folder, codec = tmp_path_factory.mktemp("report"), OneHotGrammar()
    shared = (codec.encode(TEXTS[:60]) * codec.encode(TEXTS[60:120])).sum(axis=1)
    rows = (f"{a}\t{b}\t{n}" for a, b, n in zip(TEXTS, TEXTS[60:], shared, strict=False))
    (folder / "pairs.tsv").write_text("\n".join(["text\tother\tscore", *rows]))
    options = {**QUICK, "maps": "pca", "pairs": folder / "pairs.tsv", "labeller": codec.roles}
    results = lvae.probe(codec, "grammar", folder, plots=["svg", "png"], **options)
    return folder, results, codec, options


def values(results, probe, field="value", model=0):
    scores = results["models"][model]["probes"][probe]["scores"]
    return {name: score[field] for name, score in scores.items()}


def test_a_perfect_codec_scores_as_it_must(probed):
    _, results, _, _ = probed
    assert list(results["models"][0]["skipped"]) == ["edits", "meaning"]  # it knows only its own
    assert values(results, "reconstruction") == {"bleu1": 1, "exact_match": 1}
    assert values(results, "reconstruction", "low")["exact_match"] == 1 - 3 / 128
    assert values(results, "reconstruction", "random")["exact_match"] == 0
    assert values(results, "similarity") == {"spearman": pytest.approx(1)}
    assert values(results, "disentanglement")["disentanglement"] > 0.99
    assert values(results, "clusters")["V/svm_accuracy"] == 1
    assert values(results, "interpolation")["linear/role_kept"] > 0.9  # a verb's form can change
    assert values(results, "interpolation")["linear/largest_step"] > 0.5  # it jumps halfway
    kept = values(results, "arithmetic")
    assert kept.pop("difference/role_kept") < 0.25
    assert (len(kept), min(kept.values()) > 0.85) == (3, True)
    assert max(values(results, "arithmetic", "random").values()) < 0.25


def test_linear_probes_stand_beside_their_controls(probed):
    scores = probed[1]["models"][0]["probes"]["linguistic"]["scores"]
    assert list(scores) == [
        "length",
        "tree_depth",
        "top_constituents",
        "tense",
        "number",
        "word_content",
    ]
    assert scores["tense"]["value"] == scores["number"]["value"] == 1
    for control in (scores["tense"]["random"], *scores["tense"]["controls"].values()):
        assert control == pytest.approx(1 / 3, abs=0.16)


def test_every_score_has_an_interval_and_a_random_score_in_both_files(probed):
    folder, results, _, _ = probed
    assert json.loads((folder / "results.json").read_text()) == results
    page, found = (folder / "report.html").read_text(), results["models"][0]["probes"]
    for name, score in (item for probe in found.values() for item in probe["scores"].items()):
        assert score["low"] <= score["value"] <= score["high"]
        assert np.isfinite(score["random"])
        assert f'data-score="{name}"' in page
    assert found["disentanglement"]["settings"]["bins"] == 20


def test_decoding_is_batched_and_a_repeat_gives_the_same_and_compiles_nothing(probed):
    _, results, codec, options = probed
    codec.calls.clear()
    with compilations() as compiled:
        assert lvae.probe(codec, "grammar", **options) == results | {"plots": []}
    assert not compiled
    assert len(codec.calls) == 5
    alone = lvae.probe(codec, "grammar", only="arithmetic", **options)
    assert values(alone, "arithmetic") == values(results, "arithmetic")
    other = lvae.probe(codec, "grammar", only="arithmetic", seed=1, **options)
    assert other["models"] != alone["models"]


def test_plots_are_saved(probed):
    plots = probed[0] / "plots"
    names = {"1-dimensions", "1-information", "1-pca-1-tense", "1-pca-2-V"}
    assert {path.name for path in plots.iterdir()} == {
        f"{n}.{k}" for n in names for k in ("svg", "png")
    }
    assert "negation" in "".join(
        ElementTree.parse(plots / "1-information.svg").getroot().itertext()
    )
    assert (plots / "1-information.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("mode", "name", "wanted"),
    [
        (None, "V", {"(rare)"}),
        ("presence", "ARGM-NEG", {"present", "(absent)"}),
        ("count", "argument", {"4", "5"}),
    ],
)
def test_factors_from_roles(mode, name, wanted, monkeypatch):
    from lvae_jax.probes.suite import dimensions

    # These are tested on their own, and would compile again for each number of factors.
    monkeypatch.setattr(dimensions, "summary", lambda *arguments: {})
    monkeypatch.setattr(dimensions, "information_shares", lambda *arguments: [])
    records = [{"text": x.text, "roles": x.annotations["roles"]} for x in grammar.generate("test")]
    results = lvae.probe(OneHotGrammar(), records, only="disentanglement", role_factors=mode)
    factors = results["models"][0]["probes"]["disentanglement"]["factors"]
    assert wanted <= set(factors[name])
    assert all(len(counts) > 1 and sum(counts.values()) == 1000 for counts in factors.values())


def test_similarity_matches_scipy(tmp_path):
    random = np.random.default_rng(0)
    first, second, judged = *random.integers(1, 9, (2, 40, 3)), random.integers(5, size=40)
    rows = zip(Numbers().decode(first), Numbers().decode(second), judged, strict=True)
    (tmp_path / "p.csv").write_text(
        "Text;Other;Score\n" + "".join(f"{a};{b};{s},5\n" for a, b, s in rows)
    )
    results = lvae.probe(Numbers(), ["1 2 3"], only="similarity", pairs=tmp_path / "p.csv")
    cosines = (
        (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
    )
    assert values(results, "similarity")["spearman"] == pytest.approx(
        spearmanr(cosines, judged)[0], abs=1e-3
    )


def test_an_interrupted_probe_keeps_what_it_finished(tmp_path, monkeypatch):
    def interrupt(case):
        saved.append(json.loads((tmp_path / "results.json").read_text()))  # what a kill would leave
        raise KeyboardInterrupt

    saved, whole = [], lvae.probe(Numbers(), ["1 2"], only="reconstruction")
    monkeypatch.setitem(PROBES, "traversal", interrupt)
    monkeypatch.setattr("lvae_jax.probes.report.folder._SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        lvae.probe(Numbers(), ["1 2"], tmp_path, only="reconstruction,traversal")
    results = json.loads((tmp_path / "results.json").read_text())
    assert saved == [results]
    assert (whole["finished"], results["finished"]) == (True, False)
    assert results["models"][0]["probes"] == whole["models"][0]["probes"]
    assert list(results["models"][0]["skipped"]) == ["traversal"]
    assert "This report is incomplete" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("listed", [True, False])
def test_a_second_report_removes_the_first_ones_plots_and_nobody_elses(listed, tmp_path):
    def probe(only, **options):
        lvae.probe(Numbers(), ["1 2", "3 5"], tmp_path, only=only, **options)
        return sorted(os.listdir(tmp_path / "plots"))

    (tmp_path / "plots").mkdir()
    for name in ("1-dimensions.svg", "1-training.svg"):
        (tmp_path / "plots" / name).write_text("mine")
    with pytest.raises(lvae.InputError, match=r"1-dimensions\.svg: already exists"):
        probe("dimensions", plots="svg")
    assert probe("dimensions", plots="svg", force=True) == ["1-dimensions.svg", "1-training.svg"]
    if not listed:
        results = json.loads((tmp_path / "results.json").read_text())
        del results["plots"]
        (tmp_path / "results.json").write_text(json.dumps(results))
    assert probe("reconstruction") == ["1-training.svg"]
    assert (tmp_path / "plots/1-training.svg").read_text() == "mine"


def test_one_sentence_is_enough_for_a_report(tmp_path):
    results = lvae.probe(Numbers(), ["1 2"], tmp_path, skip="similarity")
    assert list(results["models"][0]["probes"]) == ["reconstruction", "dimensions", "traversal"]
    assert (tmp_path / "report.html").read_text().count("Skipped: ") == 7


def test_changed_words():
    assert word_diff("the old cat sleeps", "the cat eats fish") == [
        ("same", "the"),
        ("went", ""),
        ("same", "cat"),
        ("new", "eats fish"),
    ]
