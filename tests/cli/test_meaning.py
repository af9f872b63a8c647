"""`lvae meaning`, and the same scores as a section of the report."""

import json

import pytest

import lvae_jax as lvae
from lvae_jax.cli import probing as command
from lvae_jax.probes.meaning_scores import judges, scores
from tests.probes.test_meaning_scores import CASES, Ideal, Says, stand_ins


def test_the_command_prints_figures_and_examples(cli, monkeypatch):
    first, second = CASES.everyday[:2]
    monkeypatch.setattr(command, "load_autoencoder", lambda name: Says(first))
    arguments = ["meaning", "mine", "--only=exact", "--limit=2"]
    status, out, _ = cli(*arguments, "--examples=2")
    assert status == 0
    assert out.split()[:6] == ["exact", "0.250", "exact/everyday", "0.500", "exact/news", "0.000"]
    assert out.endswith(f"  FAIL  everyday: {second} -> {first}\n")
    found = json.loads(cli(*arguments, "--json")[1])
    assert (found["split"], found["exact"]["value"], found["judges"]) == ("validation", 0.25, {})
    assert cli(*arguments, "--column=text")[0] == cli(*arguments, "--split=dev")[0] == 2


@pytest.mark.parametrize(
    ("codec", "downloaded", "reason"),
    [
        (lambda: Says("x"), True, "few everyday sentences come back"),
        (Ideal, False, "their judges are not downloaded"),
        (Ideal, True, None),
    ],
)
def test_the_report_uses_judges_only_if_they_are_there_and_of_use(
    codec, downloaded, reason, monkeypatch, tmp_path
):
    monkeypatch.setattr(judges, "are_downloaded", lambda: downloaded)
    monkeypatch.setattr(scores, "Judges", stand_ins)
    results = lvae.probe(codec(), CASES.everyday[:2], tmp_path, only="meaning", trials=2)
    found, page = results["models"][0]["probes"]["meaning"], (tmp_path / "report.html").read_text()
    assert found["scores"]["negation/form"]["value"] == (codec is Ideal)
    assert ("midpoints/between" in found["scores"]) == (reason is None)
    assert (reason or 'data-score="noise 0.5/nearness"') in page
    assert CASES.analogies[0].c in page


def test_a_codec_that_fails_on_other_text_still_gets_its_report():
    codec = Says()  # whose decode divides by zero
    results = lvae.probe(codec, CASES.everyday[:2], only="dimensions,meaning")
    assert "ZeroDivisionError" in results["models"][0]["skipped"]["meaning"]
