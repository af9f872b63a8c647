"""Run by `test_mesh.py` in a process that has eight virtual devices."""

import json
import sys
from pathlib import Path

import jax

import lvae_jax as lvae
from lvae_jax.model.model import runner_of
from lvae_jax.parallel.mesh import Layout
from tests.support import SENTENCES

folder, config = Path(sys.argv[1]), lvae.Config.from_json(json.loads(sys.argv[2]))
assert jax.device_count() == 8
found = {}
for name, mesh in [("data", None), ("mixed", "data=2,fsdp=4")]:
    model = lvae.train(config, SENTENCES, folder / name, mesh=mesh, checkpoint_every=99)
    table = runner_of(model).weights["decoder/backbone/tokens/table"]
    found[name] = {
        "z": model.encode(SENTENCES).tolist(),
        "devices": len(table.addressable_shards),
        "share": table.addressable_shards[0].data.size / table.size,
    }
found["on_two"] = lvae.load(folder / "mixed", mesh="fsdp=2").encode(SENTENCES).tolist()
placed, place_rows = [], Layout.place_rows
Layout.place_rows = lambda *given: placed.append(place_rows(*given)) or placed[-1]
found["walk"] = lvae.probes.traverse(model, SENTENCES[0], walk="ou", steps=16).sentences
found["rows_on_each"] = [len(shard.data) for shard in placed[-1][0].addressable_shards]
print(json.dumps(found))
