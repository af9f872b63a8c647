"""Before the first step: the hosts agree on the run, and one of them claims its folder."""

import contextlib
import dataclasses
import hashlib
import json

from lvae_jax.base.errors import InputError
from lvae_jax.models.config import AnyConfig
from lvae_jax.nn.parallel import hosts
from lvae_jax.runtime.storage import checkpoints
from lvae_jax.runtime.storage.checkpoints import TrainProgress
from lvae_jax.runtime.storage.run_directory import RunDirectory
from lvae_jax.runtime.storage.run_folder import Run
from lvae_jax.training.options import Options


def agreed(run: Run, options: Options) -> Run:
    """With host 0's precision, which each host may have measured otherwise."""
    if not hosts.several():
        return run
    spec = run.spec
    facts = {
        "data": run.data_sha256,
        "config": spec.config.to_json(),
        "backbones": [backbone.sha256 for backbone in spec.backbones.values()],
        "options": repr(dataclasses.replace(options, profile=None)),
    }
    hashes = {name: hashlib.sha256(json.dumps(x).encode()).hexdigest() for name, x in facts.items()}
    first, *others = hosts.exchanged({**hashes, "precision": spec.precision}, "starting")
    for rank, other in enumerate(others, start=1):
        if different := [name for name in hashes if other[name] != first[name]]:
            raise InputError(f"hosts 0 and {rank} were given different {' and '.join(different)}")
    return dataclasses.replace(run, spec=dataclasses.replace(spec, precision=first["precision"]))


def take_over(
    home: RunDirectory, run: Run, config: AnyConfig, claim: contextlib.ExitStack
) -> TrainProgress:
    """Where the run stands. The folder is ours until `claim` is closed."""

    def describe() -> None:
        claim.enter_context(home.claimed())
        home.refresh()
        if home.is_described:
            Run.read(home.folder).check_same(config, run.data_sha256, home.root)
        elif checkpoints.saved_steps(home.root):
            raise InputError(
                f"{home.root} holds another program's checkpoints; choose another folder"
            )
        else:
            run.write_first(home.folder, home.root)
            home.publish()

    def position() -> TrainProgress:
        home.refresh()
        if not home.is_described:
            raise InputError(f"{home.root}: not shared by the hosts; use a network folder or gs://")
        step = checkpoints.latest_step(home.root)
        return TrainProgress() if step is None else checkpoints.read_position(home.root, step)

    hosts.together(describe if hosts.is_first() else lambda: None, "claiming the folder")
    start = hosts.together(position, "reading the folder")
    if len(set(hosts.exchanged(start.step, "reading the folder"))) > 1:
        raise InputError(f"{home.root}: the hosts see different checkpoints; is it one folder?")
    return start
