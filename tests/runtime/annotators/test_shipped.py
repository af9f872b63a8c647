"""The labellers in the package."""

import json

import pytest
from flax import nnx

import lvae_jax as lvae
from lvae_jax.metrics.text import bracket_scores, span_scores
from lvae_jax.nn.backbones.tensor_files import list_tensors, read_own_metadata
from lvae_jax.nn.backbones.tokenizer import learn_tokenizer
from lvae_jax.runtime.annotators import labeller
from lvae_jax.runtime.annotators.treebank import CREDIT, read_treebank
from tests.support import ROOT


@pytest.fixture(autouse=True)
def _shipped(monkeypatch):
    monkeypatch.delenv("LVAE_LABELLERS")


@pytest.mark.parametrize("layer", ["roles", "tree"])
def test_each_is_small_credited_and_fits_its_network(layer, monkeypatch):
    path = labeller.adapter_path(layer)
    recorded = json.loads((ROOT / "experiments/results/labellers.json").read_text())
    assert recorded[layer]["bytes"] == path.stat().st_size <= 10**7
    assert read_own_metadata(path)["credit"] == CREDIT
    monkeypatch.setattr(labeller, "_hub_tokenizer", lambda *_: learn_tokenizer([], 300, "encoder"))
    wanted = labeller._read_spec(path).module.shapes(nnx.Param)
    found = list_tensors([path])
    assert {name: x.shape for name, x in found.items()} == {n: x.shape for n, x in wanted.items()}


@pytest.mark.hub
def test_raw_sentences_get_every_layer():
    text = "Jos\u00e9 didn't sell the caf\u00e9 yesterday."
    [roles] = lvae.annotate("roles", text)
    assert str(roles[-1]) == (
        "[ARG0 Jos\u00e9] did [ARGM-NEG n't] [V sell] [ARG1 the caf\u00e9] [ARGM-TMP yesterday] ."
    )
    [logic] = lvae.annotate("logic", "every bee hums")
    assert str(logic.montague) == "\u2200x(Bee(x) \u2192 Hum(x))"
    assert ":polarity -" in str(lvae.annotate("amr", text)[0])
    [definition] = lvae.annotate("definition", "a small boat used for fishing")
    assert definition.tags[2] == "B-supertype"
    [clauses] = lvae.annotate("clauses", "ice, which is solid, melts if it is heated")
    assert all(x in str(clauses) for x in ("ice melts", "ice is solid", "it is heated"))


@pytest.mark.hub
def test_they_meet_their_targets_on_held_out_text(corpora):
    trees, roles = zip(*read_treebank("ewt:validation")[::10], strict=True)
    words, predicates = [x.words for x in roles], [[x.predicate for x in own] for own in roles]
    assert bracket_scores(lvae.annotate("tree", words), trees)["f1"] > 82
    assert span_scores(lvae.annotate("roles", words, predicates=predicates), roles)["f1"] > 75
