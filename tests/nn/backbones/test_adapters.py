import numpy as np
import pytest

import lvae_jax as lvae
from tests.every_recipe import smallest
from tests.support import SENTENCES, untrained, weights_of


def test_new_adapters_change_nothing_and_trained_ones_do():
    def pooled(tuning, jitter=0.0):
        config = smallest("adavae", encoder__tuning=tuning, encoder__pooling="mean")
        runner = untrained(config, jitter=0.1)
        ups = {n: jitter * x for n, x in runner.weights.items() if "adapter_out" in n}
        runner.weights.update(ups)
        return runner.pooled(runner.spec.tokenize(SENTENCES, "encoder"))

    np.testing.assert_allclose(pooled("adapter"), frozen := pooled("frozen"), atol=1e-6)
    assert abs(pooled("adapter", 1.0) - frozen).max() > 0.01


@pytest.mark.large
def test_only_adapters_of_a_backbone_learn(tmp_path):
    config = smallest("adavae", training__weight_decay=0.1)
    before, after = (
        untrained(config).weights,
        weights_of(lvae.train(config, SENTENCES, tmp_path, steps=3)),
    )
    own = [name for name in after if "/backbone/" in name]
    assert not any(before[name].any() for name in own if "adapter_out" in name)
    changed = [name for name in own if (before[name] != after[name]).any()]
    assert changed == [name for name in own if "/adapter_" in name] != []
