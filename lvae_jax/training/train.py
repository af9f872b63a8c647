"""From a config and data to a trained model: opens a new or unfinished run, and starts its loop."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import optax

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.data.held_out import DataHash, sha256_of_weights_and_data
from lvae_jax.data.sources import Data
from lvae_jax.models.config import (
    AnyConfig,
    Config,
    TaskConfig,
    Training,
)
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn import hosts
from lvae_jax.nn.backbones.sources import WHOLE_ENCODER
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.hosts import connect
from lvae_jax.nn.sharding import Layout
from lvae_jax.nn.weights import FittedWeight, Weights
from lvae_jax.runtime.initialization import (
    frozen_weights,
    initial_fitted_weights,
    initial_trained_weights,
)
from lvae_jax.runtime.model import Model
from lvae_jax.runtime.storage import checkpoints
from lvae_jax.runtime.storage.checkpoints import TrainProgress
from lvae_jax.runtime.storage.export import has_intact_encoder, write_encoder
from lvae_jax.runtime.storage.load import load, read_stored, saved_weights, verify_weights
from lvae_jax.runtime.storage.run_folder import ModelDescription, RunDirectory, check_usable
from lvae_jax.training.loop import Budget, RunOptions, TrainLoop, stop_requests
from lvae_jax.training.monitoring import final_warning
from lvae_jax.training.step import (
    TrainState,
    from_named_leaves,
    init_train_state,
    make_step,
    named_leaves,
    optimizer_of,
)
from lvae_jax.training.tasks.catalog import make_task
from lvae_jax.training.tasks.task import RunContext, TrainingTask


class StartingPoint:
    """Nothing is fitted again, so a frozen encoder's vectors stay what they were."""

    def __init__(self, name: PathLike) -> None:
        spec, weights, *_ = read_stored(name, Layout.local())
        if not isinstance(spec.config, Config):
            raise InputError(f"start_from={name}: only an autoencoder can be trained further")
        self.name, self.spec, self.weights = name, spec, jax.device_get(weights)

    def sha256(self, data_sha256: str) -> str:
        """So that a run cannot be resumed as if it had begun elsewhere."""
        return sha256_of_weights_and_data(self.weights, data_sha256)

    def continued(self, new: ModelSpec) -> ModelSpec[Config]:
        """With this model's own tokenizers, and a record of the rows that either run has seen."""
        old, asked = self.spec.config.flat(), new.config.flat()
        for key in old | asked:
            if not key.startswith("training.") and old.get(key) != asked.get(key):
                raise InputError(
                    f"start_from={self.name}: its {key} is {old.get(key)}, not {asked.get(key)}; "
                    "only the training settings may differ"
                )
        seen = (*new.seen, *self.spec.seen)
        return dataclasses.replace(self.spec, config=new.config, precision=new.precision, seen=seen)


_FUSED_ATTENTION_SUPPORT = (("gpu", "bfloat16"), ("tpu", "bfloat16"))


def train(
    config: AnyConfig,
    data: Data,
    out: PathLike,
    *,
    column: str | None = None,
    start_from: PathLike | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    batch_size: int | None = None,
    precision: str | None = None,
    checkpoint_every: int | None = None,
    mesh: str | None = None,
    keep: int = 2,
    micro_batches: int = 1,
    scan: bool | None = None,
    remat: bool | None = None,
    fused_attention: bool = False,
    profile: PathLike | None = None,
) -> Model | Any:
    """Trains into the folder `out` and returns what `load` would. The same call again resumes.

    `data` is a corpus name, a list of strings or a file, whose text `column` may be named. The
    arguments from `steps` to `precision` replace the config's `training` settings of those names.
    Those after them, such as `mesh` (`"data=2,fsdp=4"`), may change between resumptions.
    `start_from` is a trained model to go on from, whose config differs only in `training`.
    """
    if not isinstance(config, AnyConfig):
        raise InputError(f"expected a config, such as recipes.default(), not {config!r}")
    config = config.with_training(
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        batch_size=batch_size,
        precision=precision,
    )
    options = RunOptions(
        checkpoint_every=checkpoint_every,
        keep=keep,
        mesh=mesh,
        execution=Execution(
            micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
        ),
        profile=profile,
        start_from=start_from,
    )
    return load(train_folder(config, data, out, column=column, options=options).root, mesh=mesh)


def train_folder(
    config: AnyConfig, data: Data, out: PathLike, *, column: str | None, options: RunOptions
) -> RunDirectory:
    """As `train`, without opening the result."""
    also_written = [WHOLE_ENCODER] if isinstance(config, TaskConfig) else []
    home = run_task(
        lambda: make_task(config, data, column, _uses_legacy_split(out)), out, options, also_written
    )
    if also_written and isinstance(home.root, Path):
        _complete_encoder(home.root, Layout.parse(options.mesh))
    return home


def _uses_legacy_split(out: PathLike) -> bool:
    """Whether `out` holds a run that stored only a hash of its data.

    Such a run splits by case and spacing alone, and cuts long sentences. It can only be resumed
    on the same batches.
    """
    seen = (
        ModelDescription.read(home.folder).spec.seen
        if (home := RunDirectory(out)).is_described
        else ()
    )
    return bool(seen) and isinstance(seen[0], DataHash)


def _complete_encoder(folder: Path, layout: Layout) -> None:
    if hosts.exchange(hosts.is_first() and has_intact_encoder(folder), "saving the encoder")[0]:
        return
    spec, trained, *_ = read_stored(folder, layout)
    weights = layout.fetch(trained | frozen_weights(spec, layout))
    write = functools.partial(write_encoder, folder, spec, weights)
    hosts.run_on_all(write if hosts.is_first() else lambda: None, "saving the encoder")


def run_task(
    read: Callable[[], TrainingTask],
    out: PathLike,
    options: RunOptions,
    also_written: Sequence[str] = (),
) -> RunDirectory:
    connect()
    layout = Layout.parse(options.mesh)
    use_compilation_cache()
    starting_point = None if options.start_from is None else StartingPoint(options.start_from)
    home, task, run = hosts.run_on_all(
        lambda: _open_run(read, out, also_written, starting_point), "reading the data"
    )
    run, config, execution = agree_on_run(run, options), task.config, options.execution
    spec, training = run.spec, config.training
    frozen = frozen_weights(spec, layout)
    initial = None
    if hosts.exchange(checkpoints.latest_step(home.root), "starting")[0] is None:
        initial = (
            initial_trained_weights(spec, layout),
            initial_fitted_weights(spec, layout),
        )
        if starting_point:
            taken = layout.place_weights(starting_point.weights)
            initial = {x: taken[x] for x in initial[0]}, {x: taken[x] for x in initial[1]}

    with contextlib.ExitStack() as claim:  # only now, so that bad input leaves nothing behind
        start = claim_run_directory(home, run, config, claim)
        if start.finished:
            verify_weights(home.root, start.step, spec, layout)
            log.info(f"{home.root} has already finished training, at step {start.step}")
            if problem := final_warning(home.folder):
                log.warning(problem)
            return home

        for side in config.sides:
            log.info(spec.describe(side))
        optimizer = optimizer_of(spec)
        if not start.step and initial is not None:
            state, fitted = init_train_state(initial[0], optimizer, layout), initial[1]
        else:
            log.info(f"resuming {home.root} from step {start.step}")
            state, fitted = _resume(spec, home.root, start.step, optimizer, layout)
        weights = state.trained | fitted | frozen
        is_new = not (start.step or starting_point)
        data = task.prepare(RunContext(spec, weights, layout, execution, is_new, run.version))
        log.info(
            f"training {sum(weight.size for weight in state.trained.values()):,} weights on "
            f"{data.examples} in {spec.precision}, on {layout}"
        )
        if not data.held_out:
            log.info("too few sentences to hold any out: scores are on the training text")
        if (
            execution.fused_attention
            and (layout.platform, spec.precision) not in _FUSED_ATTENTION_SUPPORT
        ):
            log.warning("fused attention needs a GPU or a TPU and bfloat16, so it is not used")
        loop = TrainLoop(
            step=make_step(spec, optimizer, layout, execution),
            batches=data.batches,
            frozen=frozen,
            fitted=fitted | data.fitted,
            validate=data.validate,
            criterion=data.criterion,
            validation_split="validation" if data.held_out else "seen",
            training=training,
            budget=_budget(training, data.batches.steps_per_epoch),
            options=options,
            home=home,
        )
        with stop_requests() as stop, claim:  # the claim ends before a signal ends the process
            loop.run(state._replace(trained=state.trained | data.started), start, stop)
    return home


def _open_run(
    read: Callable[[], TrainingTask],
    out: PathLike,
    also_written: Sequence[str],
    starting_point: StartingPoint | None,
) -> tuple[RunDirectory, TrainingTask, ModelDescription]:
    home, task = RunDirectory(out), read()
    sha256 = starting_point.sha256(task.sha256) if starting_point else task.sha256
    if not home.is_described:
        check_usable(home.folder, *also_written)
        spec = task.resolve_spec()
        return (
            home,
            task,
            ModelDescription(starting_point.continued(spec) if starting_point else spec, sha256),
        )
    run = ModelDescription.read(home.folder)
    run.check_same(task.config, sha256, home.root)
    return home, task, run


def _resume(
    spec: ModelSpec,
    folder: checkpoints.Root,
    step: int,
    optimizer: optax.GradientTransformation,
    layout: Layout,
) -> tuple[TrainState, Weights]:
    trained = saved_weights(folder, step, spec, layout)
    fitted = {name: trained.pop(name) for name in spec.module.shapes(FittedWeight)}
    shapes = layout.shaped_like(jax.eval_shape(optimizer.init, trained))
    moments = checkpoints.read_arrays(folder, step, "optimizer", named_leaves(shapes))
    return TrainState(trained, from_named_leaves(shapes, moments)), fitted


def _budget(training: Training, steps_per_epoch: int) -> Budget:
    if training.minutes is not None:
        return Budget(seconds=60 * training.minutes)
    return Budget(steps=training.steps or (training.epochs or 1) * steps_per_epoch)


def agree_on_run(run: ModelDescription, options: RunOptions) -> ModelDescription:
    """With host 0's precision, which each host may have measured otherwise."""
    if not hosts.is_multi_host():
        return run
    spec = run.spec
    facts = {
        "data": run.data_sha256,
        "config": spec.config.to_json(),
        "backbones": [backbone.sha256 for backbone in spec.backbones.values()],
        "options": repr(dataclasses.replace(options, profile=None)),
    }
    hashes = {name: hashlib.sha256(json.dumps(x).encode()).hexdigest() for name, x in facts.items()}
    first, *others = hosts.exchange({**hashes, "precision": spec.precision}, "starting")
    for rank, other in enumerate(others, start=1):
        if different := [name for name in hashes if other[name] != first[name]]:
            raise InputError(f"hosts 0 and {rank} were given different {' and '.join(different)}")
    return dataclasses.replace(run, spec=dataclasses.replace(spec, precision=first["precision"]))


def claim_run_directory(
    home: RunDirectory, run: ModelDescription, config: AnyConfig, claim: contextlib.ExitStack
) -> TrainProgress:
    """Where the run stands. The folder is ours until `claim` is closed."""

    def describe() -> None:
        claim.enter_context(home.locked())
        home.refresh()
        if home.is_described:
            ModelDescription.read(home.folder).check_same(config, run.data_sha256, home.root)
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
        return TrainProgress() if step is None else checkpoints.read_progress(home.root, step)

    hosts.run_on_all(describe if hosts.is_first() else lambda: None, "claiming the folder")
    start = hosts.run_on_all(position, "reading the folder")
    if len(set(hosts.exchange(start.step, "reading the folder"))) > 1:
        raise InputError(f"{home.root}: the hosts see different checkpoints; is it one folder?")
    return start
