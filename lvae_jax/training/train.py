"""From a config and data to a trained model: prepares a run, or picks one up, and starts it."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import optax

from lvae_jax.backbones.sources import WHOLE_ENCODER
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.bottlenecks.semantic import Semantic
from lvae_jax.data.sources import Data
from lvae_jax.model.config import (
    AnyConfig,
    Config,
    FeatureConfig,
    FlowConfig,
    SamplerConfig,
    SequenceConfig,
    TaskConfig,
    Training,
)
from lvae_jax.model.first_weights import (
    frozen_weights,
    initial_fitted_weights,
    initial_trained_weights,
)
from lvae_jax.model.model import Model
from lvae_jax.model.task import TaskBlueprint
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel import hosts
from lvae_jax.parallel.connection import connect
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.home import Home
from lvae_jax.storage.load import load, read_stored, saved_weights, verify_weights
from lvae_jax.storage.run_folder import AnyBlueprint, Run, check_usable
from lvae_jax.storage.trained_encoder import has_intact_encoder, write_encoder
from lvae_jax.syntax.group import SyntaxGroup
from lvae_jax.training.autoencoding import Autoencoding
from lvae_jax.training.blending import Blending
from lvae_jax.training.comparing import Comparing
from lvae_jax.training.course import Course, Setting
from lvae_jax.training.diagnosis import final_warning
from lvae_jax.training.earlier_defaults import as_begun, began_earlier
from lvae_jax.training.flow_syllabuses import flow_course
from lvae_jax.training.interrupts import stop_requests
from lvae_jax.training.language_modelling import LanguageModelling
from lvae_jax.training.loop import Budget, Loop
from lvae_jax.training.optimizer import by_name, from_names, optimizer_of
from lvae_jax.training.options import Options
from lvae_jax.training.sampling import SamplerCourse
from lvae_jax.training.sequencing import Sequencing
from lvae_jax.training.splitting import Splitting
from lvae_jax.training.starting_point import StartingPoint
from lvae_jax.training.step import State, first_state, make_step
from lvae_jax.training.taking_over import agreed, take_over

_FUSED = (("gpu", "bfloat16"), ("tpu", "bfloat16"))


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
    options = Options(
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
    config: AnyConfig, data: Data, out: PathLike, *, column: str | None, options: Options
) -> Home:
    """As `train`, without opening the result."""

    def reading(course: Callable[..., Course], config: AnyConfig = config) -> Course:
        return course(config, data, column, began_earlier(out))

    if isinstance(config, Config):
        course = Splitting if isinstance(config.syntax, SyntaxGroup) else Autoencoding
        course = Blending if isinstance(config.bottleneck, Semantic) else course
        return run_course(lambda: reading(course, as_begun(config, out)), out, options)
    if isinstance(config, FlowConfig):
        return run_course(lambda: reading(flow_course), out, options)
    if isinstance(config, SamplerConfig):
        return run_course(lambda: reading(SamplerCourse), out, options)
    if isinstance(config, SequenceConfig):
        return run_course(lambda: reading(Sequencing), out, options)
    if isinstance(config, FeatureConfig):
        return run_course(lambda: reading(LanguageModelling), out, options)
    assert isinstance(config, TaskConfig)
    home = run_course(lambda: reading(Comparing), out, options, [WHOLE_ENCODER])
    if isinstance(home.root, Path):
        _complete_encoder(home.root, Layout.parse(options.mesh))
    return home


def _complete_encoder(folder: Path, layout: Layout) -> None:
    if hosts.exchanged(hosts.is_first() and has_intact_encoder(folder), "saving the encoder")[0]:
        return
    blueprint, trained, *_ = read_stored(folder, layout)
    assert isinstance(blueprint, TaskBlueprint)
    weights = layout.fetch(trained | frozen_weights(blueprint, layout))
    write = functools.partial(write_encoder, folder, blueprint, weights)
    hosts.together(write if hosts.is_first() else lambda: None, "saving the encoder")


def run_course(
    read: Callable[[], Course], out: PathLike, options: Options, also_written: Sequence[str] = ()
) -> Home:
    connect()
    layout = Layout.parse(options.mesh)
    use_compilation_cache()
    earlier = None if options.start_from is None else StartingPoint(options.start_from)
    home, course, run = hosts.together(
        lambda: _prepare(read, out, also_written, earlier), "reading the data"
    )
    run, config, execution = agreed(run, options), course.config, options.execution
    blueprint, training = run.blueprint, config.training
    frozen = frozen_weights(blueprint, layout)
    initial = None
    if hosts.exchanged(checkpoints.latest_step(home.root), "starting")[0] is None:
        initial = (
            initial_trained_weights(blueprint, layout),
            initial_fitted_weights(blueprint, layout),
        )
        if earlier:
            taken = layout.place_weights(earlier.weights)
            initial = {x: taken[x] for x in initial[0]}, {x: taken[x] for x in initial[1]}

    with contextlib.ExitStack() as claim:  # only now, so that bad input leaves nothing behind
        start = take_over(home, run, config, claim)
        if start.finished:
            verify_weights(home.root, start.step, blueprint, layout)
            log.info(f"{home.root} has already finished training, at step {start.step}")
            if problem := final_warning(home.folder):
                log.warning(problem)
            return home

        for side in config.sides:
            log.info(blueprint.describe(side))
        optimizer = optimizer_of(blueprint)
        if not start.step and initial is not None:
            state, fitted = first_state(initial[0], optimizer, layout), initial[1]
        else:
            log.info(f"resuming {home.root} from step {start.step}")
            state, fitted = _resume(blueprint, home.root, start.step, optimizer, layout)
        weights = state.trained | fitted | frozen
        is_new = not (start.step or earlier)
        lessons = course.lessons(Setting(run, weights, layout, execution, is_new))
        log.info(
            f"training {sum(weight.size for weight in state.trained.values()):,} weights on "
            f"{lessons.examples} in {blueprint.precision}, on {layout}"
        )
        if not lessons.held_out:
            log.info("too few sentences to hold any out: scores are on the training text")
        if execution.fused_attention and (layout.platform, blueprint.precision) not in _FUSED:
            log.warning("fused attention needs a GPU or a TPU and bfloat16, so it is not used")
        loop = Loop(
            step=make_step(
                blueprint.skeleton, config.terms, optimizer, training, layout, execution
            ),
            batches=lessons.batches,
            frozen=frozen,
            fitted=fitted | lessons.fitted,
            validate=lessons.validate,
            criterion=lessons.criterion,
            validation_split="validation" if lessons.held_out else "seen",
            training=training,
            budget=_budget(training, lessons.batches.steps_per_epoch),
            options=options,
            home=home,
        )
        with stop_requests() as stop, claim:  # the claim ends before a signal ends the process
            loop.run(state._replace(trained=state.trained | lessons.started), start, stop)
    return home


def _prepare(
    read: Callable[[], Course],
    out: PathLike,
    also_written: Sequence[str],
    earlier: StartingPoint | None,
) -> tuple[Home, Course, Run]:
    home, course = Home(out), read()
    sha256 = earlier.sha256(course.sha256) if earlier else course.sha256
    if not home.is_described:
        check_usable(home.folder, *also_written)
        blueprint = course.resolved()
        return home, course, Run(earlier.continued(blueprint) if earlier else blueprint, sha256)
    run = Run.read(home.folder)
    run.check_same(course.config, sha256, home.root)
    return home, course, run


def _resume(
    blueprint: AnyBlueprint,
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
