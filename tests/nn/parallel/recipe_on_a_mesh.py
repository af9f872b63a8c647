"""Trains a recipe twice, once with a break, and uses it, for `test_recipes.py`."""

import json
import shutil
import sys
from pathlib import Path

import lvae_jax as lvae
from tests.every_recipe import labelled_file, smallest, used
from tests.support import records

MESH = "data=2,fsdp=2,tensor=2"

if __name__ == "__main__":
    name, folder, base = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    config, data = smallest(name, base), labelled_file(folder)

    def train(run):
        return lvae.train(config, data, folder / run, steps=4, checkpoint_every=2, mesh=MESH)

    train("whole")
    shutil.rmtree(shutil.copytree(folder / "whole", folder / "resumed") / "checkpoints" / "4")
    z, said = used(model := train("resumed"))
    lvae.export(model, folder / "model")
    logs = {run: records(folder / run) for run in ("whole", "resumed")}
    print(json.dumps({"z": z.tolist(), "said": said, **logs}))
