"""Lists the experiments' configs at `--scale pod`, or compiles a script's first for 8 devices."""

import json
import math
import sys

import conclusions
import definitions
import discrete_codes
import dsr_forms
import jax
import mathematics
import reconstruction
import role_clusters
import separation

from lvae_jax.nn.execution import Execution
from lvae_jax.nn.sharding import Layout
from lvae_jax.training.plan import HloProgram, abstract_step

MODELS = {
    reconstruction: [reconstruction.config_of(*x, pod=True) for x in reconstruction.MODELS],
    definitions: [definitions.BASE],
    discrete_codes: [config for config, *_ in discrete_codes.MODELS.values()],
    mathematics: [mathematics.CONFIG],
    conclusions: conclusions.MODELS.values(),
    separation: separation.MODELS.values(),
    role_clusters: [role_clusters.BASE],
    dsr_forms: map(dsr_forms.config_of, dsr_forms.FORMS[::-1]),
}
CONFIGS = {x.__name__: list(map(x.AT_FULL_SCALE, own)) for x, own in MODELS.items()}


def compiled(config):
    found = abstract_step(config, config, Layout.parse("data=2,fsdp=4"), Execution(scan=True))
    program = found.step.lower(*found.arguments).compile()
    state, fixed, *_ = found.arguments
    weights = jax.tree.leaves((state.trained, fixed))
    return {
        "weights": sum(x.size for x in weights),
        "bytes": sum(x.size * x.dtype.itemsize for x in weights),
        "bytes_on_a_device": sum(
            math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in weights
        ),
        "collectives": sum(HloProgram(program.as_text()).traffic().values()),
    }


if sys.argv[1] == "list":
    print(json.dumps({name: [x.flat() for x in own] for name, own in CONFIGS.items()}))
else:
    print(json.dumps(compiled(CONFIGS[sys.argv[2]][0])))
