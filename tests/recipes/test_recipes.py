import json
import re

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.recipes.catalog import AUTOENCODERS, RECIPES
from tests.every_recipe import labelled_file, smallest, used
from tests.support import ROOT, SENTENCES, python, records


@pytest.mark.large
@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_trains_resumes_saves_and_loads_on_a_mesh(name, run, labellers, tmp_path):
    script = ("-m", "tests.nn.parallel.recipe_on_a_mesh", name, tmp_path, run)
    eight = json.loads(python(*script, JAX_NUM_CPU_DEVICES="8"))
    assert [record["step"] for record in eight["whole"]] == [1, 2, 3, 4]
    assert eight["resumed"] == eight["whole"]
    z, said = used(lvae.load(tmp_path / "model"))
    np.testing.assert_allclose(z, eight["z"], atol=2e-3)
    assert len(said) == len(eight["said"])
    assert sum(a != b for a, b in zip(said, eight["said"], strict=True)) <= len(said) // 5  # ties


def test_the_table_of_recipes_has_each_once():
    page = (ROOT / "docs/reference/recipes.md").read_text()
    rows = re.findall(r"^\| `([\w-]+)` \|", page, re.M)
    assert sorted(rows) == sorted(RECIPES)


@pytest.mark.large
@pytest.mark.parametrize("name", AUTOENCODERS)
def test_every_recipe_learns_to_use_its_latent(name, labellers, tmp_path):
    config = AUTOENCODERS[name](encoder="tiny", decoder="tiny").with_training(
        steps=120, buckets=1, learning_rate=5e-3, precision="float32"
    )
    small = {"encoder.layers": 1, "decoder.layers": 1, "decoder.lora_targets": "up"}
    config, data = config.with_settings({**small, "max_length": 12}), SENTENCES
    if config.bottleneck.kind in ("coded", "labelled", "dictionary"):
        config, data = config.with_settings({"attributes.columns": "kind"}), labelled_file(tmp_path)
    if config.condition.kind == "prompt":
        config, data = config.with_settings({"condition.column": "kind"}), labelled_file(tmp_path)
    model = lvae.train(config, data, tmp_path, checkpoint_every=120)
    scores = records(tmp_path, "seen")[-1]
    assert scores["nll"] < records(tmp_path)[0]["nll"] * 0.7
    assert scores["shuffled_nll"] > scores["nll"] + 1
    assert np.isfinite(model.encode(SENTENCES)).all()


@pytest.mark.parametrize(
    ("name", "tunings"),
    [
        ("langvae", ("frozen", "frozen")),
        ("optimus", ("full", "full")),
        ("default", ("frozen", "lora")),
    ],
)
def test_what_each_recipe_trains(name, tunings):
    config = AUTOENCODERS[name]()
    assert (config.encoder.tuning, config.decoder.tuning) == tunings
    assert config.bottleneck.size <= 128


def test_the_kl_of_beta_vae_widens_the_posteriors_of_whitened_features(tmp_path):
    """The KL is least at a log-variance of 0, so a heavy weight must pull it up from -4."""
    settings = {"terms__kl__beta": 100, "training__steps": 40, "training__learning_rate": 0.05}
    model = lvae.train(smallest("beta-vae", **settings), SENTENCES, tmp_path / "run")
    assert np.log(model.posterior(SENTENCES).variance()).mean() > -3
