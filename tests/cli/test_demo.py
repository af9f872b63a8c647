import json
import re

import pytest


@pytest.mark.parametrize(
    "flags",
    [pytest.param(["--offline"], marks=pytest.mark.large), pytest.param([], marks=pytest.mark.hub)],
)
def test_the_demo_reconstructs_held_out_sentences(flags, cli, tmp_path):
    status, out, err = cli("demo", "--out", tmp_path, *flags)
    assert status == 0, err
    assert "warning" not in err
    assert float(re.search(r"([\d.]+)% of 256 held-out sentences", out)[1]) >= 80
    assert len(set(re.findall(r"^  [01]\.\d  (.*)", out, re.MULTILINE))) > 2
    assert out.endswith(f"{tmp_path / 'report.html'}\n")
    [found] = json.loads((tmp_path / "results.json").read_text())["models"]
    score = found["probes"]["disentanglement"]["scores"]["explicitness"]
    assert (found["skipped"], score["low"] > score["random"] + 0.3) == ({}, True)
