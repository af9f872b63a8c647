import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.recipes.catalog import AUTOENCODERS
from tests.support import SENTENCES, records


@pytest.mark.large
@pytest.mark.parametrize("name", AUTOENCODERS)
def test_every_recipe_learns_to_use_its_latent(name, labellers, tmp_path):
    config = AUTOENCODERS[name](encoder="tiny", decoder="tiny").with_training(
        steps=120, buckets=1, learning_rate=5e-3, precision="float32"
    )
    small = {"encoder.layers": 1, "decoder.layers": 1, "decoder.lora_targets": "up"}
    config = config.with_settings({**small, "max_length": 12})
    model = lvae.train(config, SENTENCES, tmp_path, checkpoint_every=120)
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
