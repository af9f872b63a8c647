"""Run by `test_mesh.py` in a process that has eight virtual devices."""

import json
import sys
from pathlib import Path

import jax

import lvae_jax as lvae
from lvae_jax.nn.sharding import Layout
from lvae_jax.runtime.trained_model import runner_of
from lvae_jax.training.tasks.autoencoder import Validator
from tests.nn.parallel import codes_on_a_mesh
from tests.support import SENTENCES

MESHES = {
    "data": {},
    "fsdp": {"mesh": "fsdp=8"},
    "tensor": {"mesh": "tensor=8"},
    "mixed": {"mesh": "data=2,fsdp=2,tensor=2", "scan": True, "remat": True},
}

folder, config = Path(sys.argv[1]), lvae.Config.from_json(json.loads(sys.argv[2]))
assert jax.device_count() == 8
found = {}
validate = Validator.__call__
for name, options in MESHES.items():
    # Validation compiles most of a short run's programs, so only the last run has it.
    Validator.__call__ = validate if name == "mixed" else lambda *arguments: {"nll": 0.0}
    model = lvae.train(config, SENTENCES, folder / name, checkpoint_every=99, **options)
    kernel = runner_of(model).weights["decoder/backbone/blocks/0/up/kernel"]
    found[name] = kernel.addressable_shards[0].data.shape
found["z"] = model.encode(SENTENCES).tolist()
found["on_two"] = lvae.load(folder / "mixed", mesh="fsdp=2").encode(SENTENCES).tolist()
found["ema"] = codes_on_a_mesh.trained("ema", folder / "ema", "data=8")
placed, place_rows = [], Layout.place_rows
Layout.place_rows = lambda *given: placed.append(place_rows(*given)) or placed[-1]
found["walk"] = lvae.probes.traverse(model, SENTENCES[0], walk="ou", steps=16).sentences
found["rows_on_each"] = [len(shard.data) for shard in placed[-1][0].addressable_shards]
print(json.dumps(found))
