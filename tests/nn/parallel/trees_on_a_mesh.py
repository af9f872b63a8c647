"""Trains models with a syntax group, for `test_mesh.py`."""

import json
import sys
from pathlib import Path

import lvae_jax as lvae
from tests.support import records, write_rows
from tests.syntaxes import EXAMPLES, TEXTS, TREES, small_split

SHORT = {"training__steps": 3, "training__batch_size": 10, "training__learning_rate": 1e-3}


def trained(recipe, folder, mesh=None):
    folder.mkdir()
    data = write_rows(folder / "parsed.jsonl", [example.to_json() for example in EXAMPLES])
    config = small_split(getattr(lvae.recipes, recipe), **SHORT)
    model = lvae.train(config, data, folder / "run", mesh=mesh, checkpoint_every=3)
    z = model.encode(TEXTS, trees=TREES if config.syntax.reads_trees else None)
    return {"loss": [x["loss"] for x in records(folder / "run")], "z": z.tolist()}


if __name__ == "__main__":
    print(json.dumps(trained(sys.argv[1], Path(sys.argv[2]), "data=2,fsdp=2,tensor=2")))
