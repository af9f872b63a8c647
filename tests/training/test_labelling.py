import pytest

import lvae_jax as lvae
from tests.labellers import TREEBANK, train_tiny_labeller
from tests.support import SENTENCES, records


@pytest.mark.parametrize("layer", ["roles", "tree"])
def test_a_labeller_learns_its_treebank(layer, tmp_path, monkeypatch):
    monkeypatch.setenv("LVAE_LABELLERS", str(train_tiny_labeller(layer, tmp_path)))
    assert records(tmp_path / layer, "validation")[-1]["f1"] == 100
    assert lvae.annotate(layer, SENTENCES) == [getattr(gold, layer) for gold in TREEBANK]
