"""Each recipe's first two steps and one encoding, so that no change moves them unnoticed.

`python -m tests.recipes.test_pinned NAME...` records recipes anew, after a deliberate change.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import lvae_jax as lvae
from lvae_jax.recipes.catalog import RECIPES
from tests.every_recipe import labelled_file, smallest
from tests.support import ROOT, SENTENCES, records

PINNED = Path(__file__).with_name("pinned.json")
BASE = ROOT / "tests" / "runtime" / "storage" / "format_2" / "model"


def figures(name, folder):
    config = smallest(name, str(BASE), training__steps=2)
    model = lvae.train(config, labelled_file(folder), folder / "run", checkpoint_every=2)
    found = {key: [x[key] for x in records(folder / "run")] for key in ("loss", "gradient_norm")}
    if name in ("cross-encoder", "codebook-features", "t5-inference"):  # they have no vector
        return found
    [z] = model.encode(SENTENCES[6])
    return found | {"encoding": (np.random.RandomState(0).randn(3, len(z)) @ z).tolist()}


@pytest.mark.large
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipes_numbers_are_the_pinned_ones(name, labellers, tmp_path):
    found, pinned = figures(name, tmp_path), json.loads(PINNED.read_text())[name]
    assert found.keys() == pinned.keys()
    for key, values in pinned.items():
        np.testing.assert_allclose(found[key], values, rtol=1e-3, atol=1e-3, err_msg=key)


if __name__ == "__main__":
    import os

    os.environ["LVAE_LABELLERS"] = str(BASE.parent / "labellers")
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    for name in sys.argv[1:] or RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            pinned[name] = figures(name, Path(folder))
        rows = (f"{json.dumps(key)}: {json.dumps(x)}" for key, x in sorted(pinned.items()))
        PINNED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
