"""Trains the models that have codebooks, for `test_mesh.py`."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import lvae_jax as lvae
from lvae_jax.training import train
from tests.sequences import all_weights, small_codes, small_features
from tests.support import SENTENCES, records

# A code that one batch leaves unused is dead, and batches of 6 do not divide over 8 devices.
REVIVING = {"bottleneck__decay": 0.5, "bottleneck__dead_below": 0.6, "bottleneck__size": 24}
SHORT = {"training__steps": 3, "training__batch_size": 6, "training__learning_rate": 1e-4}
CONFIGS = {
    "ema": small_codes(**REVIVING, **SHORT),
    "gumbel": small_codes("gumbel", **REVIVING, **SHORT),
    "features": small_features(codebooks__sublayers="attention,mlp", **SHORT),
}


def copies_agree(weights):
    """For each array of a codebook, whether every device holds its part of one whole."""
    return [
        np.array_equal(shard.data, np.asarray(array)[shard.index])
        for name, array in weights.items()
        if name.startswith(("bottleneck/", "codebooks/"))
        for shard in array.addressable_shards
    ]


def trained(name, folder, mesh=None):
    make_step, agreed = train.make_step, []

    def watched(*arguments):
        step = make_step(*arguments)

        def checked(state, *rest):
            agreed.extend(copies_agree(state.trained))
            state, logs = step(state, *rest)
            agreed.extend(copies_agree(state.trained))
            return state, logs

        return checked

    with mock.patch.object(train, "make_step", watched):
        model = lvae.train(CONFIGS[name], SENTENCES, folder, mesh=mesh, checkpoint_every=3)
    own = {"ema": "bottleneck/sums", "gumbel": "bottleneck/codes"}.get(name, "codebooks/mlp0/codes")
    return {"agreed": agreed, "log": records(folder), "codes": all_weights(model)[own].tolist()}


if __name__ == "__main__":
    print(json.dumps(trained(sys.argv[1], Path(sys.argv[2]), sys.argv[3])))
