"""From a config and data to a trained model: prepares a run, or picks one up, and starts it."""

from pathlib import Path

import jax
import optax

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.base.settings import checked_count
from lvae_jax.data.buckets import BucketedOrder, Format1Order
from lvae_jax.data.on_disk import DiskArray, DiskTexts, DiskTokens
from lvae_jax.data.sources import Data
from lvae_jax.data.training_text import read_training_text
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
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.checkpoints import Position
from lvae_jax.storage.load import load, saved_weights
from lvae_jax.storage.run_folder import DESCRIPTION, Run, check_usable, claimed
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import pooled_features, tokenized
from lvae_jax.training.loop import Budget, Loop
from lvae_jax.training.optimizer import by_name, from_names, make_optimizer
from lvae_jax.training.step import State, make_step
from lvae_jax.training.validation import Validator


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
) -> Model:
    """Trains into the folder `out` and returns the model. The same call again resumes.

    `data` is a corpus name, a list of strings or a file, whose text `column` may be named. The
    arguments from `steps` to `precision` replace the config's `training` settings of those names.
    `checkpoint_every` (in steps) and `mesh` (`"data=2,fsdp=4"`) may change between resumptions.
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
    train_folder(config, data, out, column=column, checkpoint_every=checkpoint_every, mesh=mesh)
    return load(Path(out), mesh=mesh)


def train_folder(
    config: Config,
    data: Data,
    out: PathLike,
    *,
    column: str | None,
    checkpoint_every: int | None,
    mesh: str | None,
) -> None:
    """As `train`, without opening the result."""
    if checkpoint_every is not None:
        checkpoint_every = checked_count("checkpoint_every", checkpoint_every, 1)
    folder, layout = Path(out).expanduser(), Layout.parse(mesh)
    texts, scored, held_out = read_training_text(data, column, config.training.validation_examples)
    use_compilation_cache()
    run = _find_or_plan(config, texts, folder)
    blueprint, training = run.blueprint, config.training
    frozen = frozen_weights(blueprint, layout)
    initial = None
    if checkpoints.latest_step(folder) is None:
        initial = (
            initial_trained_weights(blueprint, layout),
            initial_fitted_weights(blueprint, layout),
        )

    with claimed(folder):  # only now, so that bad input leaves nothing behind
        if (folder / DESCRIPTION).exists():
            Run.read(folder).check_same(config, run.data_sha256, folder)
        else:
            run.write(folder)
        step = checkpoints.latest_step(folder)
        start = Position() if step is None else checkpoints.read_position(folder, step)
        if start.finished:
            log.info(f"{folder} has already finished training, at step {start.step}")
            return

        log.info("\n".join(map(blueprint.describe, SIDES)))
        tokens = tokenized(blueprint, texts)
        optimizer = make_optimizer(training, blueprint.pretrained_names)
        if step is None and initial is not None:
            state, fitted = _begin(
                blueprint, *initial, frozen, optimizer, tokens["encoder"], layout
            )
        else:
            log.info(f"resuming {folder} from step {start.step}")
            state, fitted = _resume(blueprint, folder, start.step, optimizer, layout)
        source: DiskTokens | DiskArray = tokens["encoder"]
        if blueprint.skeleton.abstract.encoder.is_fixed:
            runner = Runner(blueprint, state.trained | fitted | frozen, layout)
            source = pooled_features(runner, tokens["encoder"])
        order = Format1Order if run.version == 1 else BucketedOrder
        batches = Batches(source, tokens["decoder"], training, layout, order)
        log.info(
            f"training {sum(weight.size for weight in state.trained.values()):,} weights on "
            f"{len(texts):,} sentences in {blueprint.precision}, on {layout}"
        )
        if not held_out:
            log.info("too few sentences to hold any out: scores are on the training text")
        Loop(
            step=make_step(blueprint.skeleton, config.terms, optimizer, training, layout),
            batches=batches,
            frozen=frozen,
            fitted=fitted,
            validate=Validator(blueprint, layout, scored),
            validation_split="validation" if held_out else "seen",
            budget=_budget(training, batches.steps_per_epoch),
            checkpoint_every=checkpoint_every,
            folder=folder,
        ).run(state, start)


def _find_or_plan(config: Config, texts: DiskTexts, folder: Path) -> Run:
    if not (folder / DESCRIPTION).exists():
        check_usable(folder)
        return Run(resolve(config, texts), texts.sha256)
    run = Run.read(folder)
    run.check_same(config, texts.sha256, folder)
    return run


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
        fitted |= layout.place_weights({f"encoder/whitening/{n}": x for n, x in found.items()})
    places = layout.for_weights(jax.eval_shape(optimizer.init, trained))
    return State(trained, jax.jit(optimizer.init, out_shardings=places)(trained)), fitted


def _resume(
    blueprint: Blueprint,
    folder: Path,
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
