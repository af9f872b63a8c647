"""From a config and data to a trained model: prepares a run, or picks one up, and starts it."""

import contextlib
from pathlib import Path

import jax
import optax

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.data.buckets import BucketedOrder, Format1Order
from lvae_jax.data.on_disk import DiskArray, DiskTokens
from lvae_jax.data.sources import Data
from lvae_jax.data.training_text import TrainingText, read_training_text
from lvae_jax.encoders.whitening import fit_whitening
from lvae_jax.model.blueprint import SIDES, Blueprint
from lvae_jax.model.config import Config, Training
from lvae_jax.model.first_weights import (
    frozen_weights,
    initial_fitted_weights,
    initial_trained_weights,
)
from lvae_jax.model.model import Model
from lvae_jax.model.resolve import resolve
from lvae_jax.model.runner import Runner
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel import hosts
from lvae_jax.parallel.connection import connect
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.home import Home
from lvae_jax.storage.load import load, saved_weights
from lvae_jax.storage.run_folder import Run, check_usable
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import pooled_features, tokenized
from lvae_jax.training.interrupts import stop_requests
from lvae_jax.training.loop import Budget, Loop
from lvae_jax.training.optimizer import by_name, from_names, make_optimizer
from lvae_jax.training.options import Options
from lvae_jax.training.step import State, first_state, make_step
from lvae_jax.training.taking_over import agreed, take_over
from lvae_jax.training.validation import Validator

_FUSED = (("gpu", "bfloat16"), ("tpu", "bfloat16"))


def train(
    config: Config,
    data: Data,
    out: PathLike,
    *,
    column: str | None = None,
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
) -> Model:
    """Trains into the folder `out` and returns the model. The same call again resumes.

    `data` is a corpus name, a list of strings or a file, whose text `column` may be named. The
    arguments from `steps` to `precision` replace the config's `training` settings of those names.
    Those after them, such as `mesh` (`"data=2,fsdp=4"`), may change between resumptions.
    """
    if not isinstance(config, Config):
        raise InputError(f"expected a config, such as recipes.default(), not {config!r}")
    config = config.with_training(
        steps=steps,
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        batch_size=batch_size,
        precision=precision,
    )
    options = Options(
        checkpoint_every=checkpoint_every,
        keep=keep,
        mesh=mesh,
        execution=Execution(
            micro_batches=micro_batches, scan=scan, remat=remat, fused_attention=fused_attention
        ),
        profile=None if profile is None else Path(profile).expanduser(),
    )
    return load(train_folder(config, data, out, column=column, options=options).root, mesh=mesh)


def train_folder(
    config: Config, data: Data, out: PathLike, *, column: str | None, options: Options
) -> Home:
    """As `train`, without opening the result."""
    connect()
    layout = Layout.parse(options.mesh)
    use_compilation_cache()
    home, text, run = hosts.together(
        lambda: _prepare(config, data, column, out), "reading the data"
    )
    run = agreed(run, options)
    frozen = frozen_weights(run.blueprint, layout)
    initial = None
    if hosts.exchanged(checkpoints.latest_step(home.root), "starting")[0] is None:
        initial = (
            initial_trained_weights(run.blueprint, layout),
            initial_fitted_weights(run.blueprint, layout),
        )

    with contextlib.ExitStack() as claim:  # only now, so that bad input leaves nothing behind
        start = take_over(home, run, config, claim)
        if start.finished:
            log.info(f"{home.root} has already finished training, at step {start.step}")
            return home

        blueprint, training = run.blueprint, config.training
        log.info("\n".join(map(blueprint.describe, SIDES)))
        tokens = tokenized(blueprint, text.train)
        optimizer = make_optimizer(training, blueprint.pretrained_names)
        if not start.step and initial is not None:
            state, fitted = _begin(
                blueprint, *initial, frozen, optimizer, tokens["encoder"], layout
            )
        else:
            log.info(f"resuming {home.root} from step {start.step}")
            state, fitted = _resume(blueprint, home.root, start.step, optimizer, layout)
        source: DiskTokens | DiskArray = tokens["encoder"]
        if blueprint.skeleton.abstract.encoder.is_fixed:
            runner = Runner(blueprint, state.trained | fitted | frozen, layout)
            source = pooled_features(runner, tokens["encoder"])
        order, execution = Format1Order if run.version == 1 else BucketedOrder, options.execution
        parts, wide = execution.micro_batches, blueprint.wide_sides
        batches = Batches(source, tokens["decoder"], training, layout, order, parts, wide)
        log.info(
            f"training {sum(weight.size for weight in state.trained.values()):,} weights on "
            f"{len(text.train):,} sentences in {blueprint.precision}, on {layout}"
        )
        if not text.held_out:
            log.info("too few sentences to hold any out: scores are on the training text")
        if execution.fused_attention and (layout.platform, blueprint.precision) not in _FUSED:
            log.warning("fused attention needs a GPU or a TPU and bfloat16, so it is not used")
        loop = Loop(
            step=make_step(
                blueprint.skeleton, config.terms, optimizer, training, layout, execution
            ),
            batches=batches,
            frozen=frozen,
            fitted=fitted,
            validate=Validator(blueprint, layout, text.validation),
            validation_split="validation" if text.held_out else "seen",
            budget=_budget(training, batches.steps_per_epoch),
            options=options,
            home=home,
        )
        with stop_requests() as stop, claim:  # the claim ends before a signal ends the process
            loop.run(state, start, stop)
    return home


def _prepare(
    config: Config, data: Data, column: str | None, out: PathLike
) -> tuple[Home, TrainingText, Run]:
    home = Home(out)
    text = read_training_text(data, column, config.training.validation_examples)
    if not home.is_described:
        check_usable(home.folder)
        return home, text, Run(resolve(config, text.train), text.train.sha256)
    run = Run.read(home.folder)
    run.check_same(config, text.train.sha256, home.root)
    return home, text, run


def _begin(
    blueprint: Blueprint,
    trained: Weights,
    fitted: Weights,
    frozen: Weights,
    optimizer: optax.GradientTransformation,
    source: DiskTokens,
    layout: Layout,
) -> tuple[State, Weights]:
    """The first state, and the statistics that are fitted to the training text."""
    if blueprint.config.encoder.whiten:
        pooled = pooled_features(Runner(blueprint, trained | fitted | frozen, layout), source)
        found = fit_whitening(pooled, blueprint.skeleton.abstract.encoder.width)
        fitted |= layout.place_weights(
            {f"encoder/whitening/{n}": hosts.from_first(x) for n, x in found.items()}
        )
    return first_state(trained, optimizer, layout), fitted


def _resume(
    blueprint: Blueprint,
    folder: checkpoints.Root,
    step: int,
    optimizer: optax.GradientTransformation,
    layout: Layout,
) -> tuple[State, Weights]:
    trained = saved_weights(folder, step, blueprint, layout)
    fitted = {name: trained.pop(name) for name in blueprint.skeleton.shapes(Fitted)}
    shapes = layout.shaped_like(jax.eval_shape(optimizer.init, trained))
    moments = checkpoints.read_arrays(folder, step, "optimizer", by_name(shapes))
    return State(trained, from_names(shapes, moments)), fitted


def _budget(training: Training, steps_per_epoch: int) -> Budget:
    if training.minutes is not None:
        return Budget(seconds=60 * training.minutes)
    return Budget(steps=training.steps or (training.epochs or 1) * steps_per_epoch)
