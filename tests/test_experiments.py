"""The scripts of the published tables, at the scale that they would have on a pod."""

import json

import pytest

from tests.support import ROOT, python

SCRIPTS = (
    "reconstruction",
    "definitions",
    "discrete_codes",
    "mathematics",
    "conclusions",
    "separation",
    "role_clusters",
    "dsr_forms",
)


def at_full_scale(*arguments):
    options = {"PYTHONPATH": str(ROOT / "experiments"), "JAX_NUM_CPU_DEVICES": "8"}
    return json.loads(python("-m", "tests.nn.parallel.at_full_scale", *arguments, **options))


def test_every_model_can_be_given_its_papers_size():
    sizes = at_full_scale("list")
    assert sorted(sizes) == sorted(SCRIPTS)
    assert {x["training.epochs"] for own in sizes.values() for x in own} == {30}
    assert {x["bottleneck.size"] for x in sizes["reconstruction"]} == {768}
    assert {x["bottleneck.size"] + x.get("syntax.space.size", 0) for x in sizes["separation"]} == {
        768
    }
    assert (
        sizes["discrete_codes"][0]["bottleneck.size"],
        sizes["definitions"][0]["decoder.backbone"],
    ) == (10_000, "huggyllama/llama-7b")


@pytest.mark.large
@pytest.mark.parametrize("script", SCRIPTS)
def test_the_step_of_each_scripts_first_model_compiles_on_a_mesh(script):
    found = at_full_scale("compile", script)
    assert found["weights"] > 200e6
    assert found["bytes_on_a_device"] < found["bytes"] / 3
    assert found["collectives"] > 0


def test_the_generated_pages_are_up_to_date(tmp_path):
    python(ROOT / "experiments/pages.py", tmp_path)
    for page in ("published.md", "leaderboard.md"):
        assert (tmp_path / page).read_text() == (ROOT / "docs" / page).read_text()
