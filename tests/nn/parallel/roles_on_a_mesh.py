"""Trains the models that read roles, and a flow, for `test_mesh.py`."""

import json
import sys
from pathlib import Path

import lvae_jax as lvae
from lvae_jax.models.conditions import GivenTags, PredictedTags
from tests.support import SENTENCES, records, role_rows, small_config, write_rows

SHORT = {"training.steps": 4, "training.batch_size": 8}


def trained(folder, mesh=None):
    folder.mkdir(exist_ok=True)
    data, found = write_rows(folder / "roles.jsonl", role_rows()), {}
    groups = lvae.recipes.role_groups(decoder="tiny", group_size=8).with_settings(
        {"max_length": 12, "decoder.layers": 1, "training.precision": "float32"}
    )
    flow = lvae.recipes.inn_cluster(base=folder / "predicted")
    for name, config in {
        "given": small_config(condition=GivenTags(prior="dependent")),
        "predicted": small_config(condition=PredictedTags()),
        "groups": groups.with_training(buckets=1),
        "flow": flow.with_settings({"flow.blocks": 2, "flow.hidden": 16}),
    }.items():
        model = lvae.train(config.with_settings(SHORT), data, folder / name, mesh=mesh)
        roles = [row["roles"] for row in role_rows()] if name in ("given", "groups") else None
        z = model.encode(SENTENCES, roles=roles)
        assert len(model.decode(z[:3])) == 3
        found[name] = {"loss": [x["loss"] for x in records(folder / name)], "z": z.tolist()}
    return found


if __name__ == "__main__":
    print(json.dumps(trained(Path(sys.argv[1]), "data=2,fsdp=2,tensor=2")))
