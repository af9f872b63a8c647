"""Before the first step: the hosts agree on the run, and one of them claims its folder."""

import contextlib
import dataclasses
import hashlib
import json

from lvae_jax.base.errors import InputError
from lvae_jax.model.config import AnyConfig
from lvae_jax.parallel import hosts
from lvae_jax.storage import checkpoints
from lvae_jax.storage.checkpoints import Position
from lvae_jax.storage.home import Home
from lvae_jax.storage.run_folder import Run
from lvae_jax.training.options import Options


def agreed(run: Run, options: Options) -> Run:
    """With host 0's precision, which each host may have measured otherwise."""
    if not hosts.several():
        return run
    blueprint = run.blueprint
    facts = {
        "data": run.data_sha256,
        "config": blueprint.config.to_json(),
        "backbones": [backbone.sha256 for backbone in blueprint.backbones.values()],
        "options": repr(dataclasses.replace(options, profile=None)),
    }
    hashes = {name: hashlib.sha256(json.dumps(x).encode()).hexdigest() for name, x in facts.items()}
    first, *others = hosts.exchanged({**hashes, "precision": blueprint.precision}, "starting")
    for rank, other in enumerate(others, start=1):
        if different := [name for name in hashes if other[name] != first[name]]:
            raise InputError(f"hosts 0 and {rank} were given different {' and '.join(different)}")
    return dataclasses.replace(
        run, blueprint=dataclasses.replace(blueprint, precision=first["precision"])
    )


def take_over(home: Home, run: Run, config: AnyConfig, claim: contextlib.ExitStack) -> Position:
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

    def position() -> Position:
        home.refresh()
        if not home.is_described:
            raise InputError(f"{home.root}: not shared by the hosts; use a network folder or gs://")
        step = checkpoints.latest_step(home.root)
        return Position() if step is None else checkpoints.read_position(home.root, step)

    hosts.together(describe if hosts.is_first() else lambda: None, "claiming the folder")
    start = hosts.together(position, "reading the folder")
    if len(set(hosts.exchanged(start.step, "reading the folder"))) > 1:
        raise InputError(f"{home.root}: the hosts see different checkpoints; is it one folder?")
    return start
