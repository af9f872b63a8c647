"""Opens a run folder, a model folder or a Hub id as a model."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

from flax import nnx

from lvae_jax.annotators.examples import with_trees, word_tags
from lvae_jax.backbones.sentence_pipeline import has_sentence_pipeline
from lvae_jax.base import hub
from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.encoders.pooled import Encoder
from lvae_jax.heads.pairs import Siamese
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.code_model import sequence_model
from lvae_jax.model.config import FlowConfig, TaskConfig, Training
from lvae_jax.model.definition_model import DefinitionModel
from lvae_jax.model.feature_model import FeatureModel, FeatureRunner
from lvae_jax.model.feature_network import FeatureBlueprint
from lvae_jax.model.first_weights import frozen_weights, initial_fitted_weights
from lvae_jax.model.flow_blueprint import OverBlueprint, base_weights
from lvae_jax.model.flow_model import FlowModel, FlowRunner, OverBase
from lvae_jax.model.loaded import Loaded
from lvae_jax.model.model import Model, Tagger, runner_of
from lvae_jax.model.pair_models import pair_model
from lvae_jax.model.resolve import resolve_published
from lvae_jax.model.runner import Runner
from lvae_jax.model.sampler_model import SamplerModel
from lvae_jax.model.sequence_blueprint import SequenceBlueprint
from lvae_jax.model.sequence_runner import SequenceRunner
from lvae_jax.model.task_runner import TaskRunner
from lvae_jax.nn.device import agreed_precision, use_compilation_cache
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.objectives.flow_targets import Definitions
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.arrays import Shapes
from lvae_jax.storage.bucket import is_bucket
from lvae_jax.storage.home import Home
from lvae_jax.storage.model_card import CARD
from lvae_jax.storage.run_folder import BACKBONES, DESCRIPTION, WEIGHTS, AnyBlueprint, Run
from lvae_jax.storage.run_log import LOG
from lvae_jax.storage.shipped import read_shipped, shipped_folder

Checkpoint = int | str

_TAGGER = Tagger(word_tags, with_trees)
_PRECISIONS = ("auto", "float32", "bfloat16")
_HUB_FILES = (
    "modules.json",
    DESCRIPTION,
    LOG,
    CARD,
    "tokenizers/*.json",
    f"{WEIGHTS}/*",
    f"{BACKBONES}/*.safetensors",
    "checkpoints/*/weights/*",
    "checkpoints/*/position/*",
)


class Stored(NamedTuple):
    """A model without its frozen weights."""

    blueprint: AnyBlueprint
    weights: Weights
    folder: Path | None
    step: int | None = None
    """Of a run's checkpoint."""


def load(
    path: PathLike,
    *,
    precision: Literal["auto", "float32", "bfloat16"] = "float32",
    mesh: str | None = None,
    checkpoint: Checkpoint = "latest",
) -> Model | Any:
    """The model of a folder or of `owner/name[@revision]`, or the package's own, `explanations`.

    That is a `Model` or, as its recipe decides, a `SequenceModel`, `CodeModel`, `FeatureModel`,
    `DefinitionModel`, `SentenceEncoder` or `CrossEncoder`.
    A sentence-transformers model opens as a `SentenceEncoder` too.

    Of a run, `checkpoint` is the `latest`, the `best` on validation, or a step.
    It computes in float32 however it was trained, so that vectors agree between machines and
    batches. Ask for another `precision` to trade that for speed.
    """
    if precision not in _PRECISIONS:
        raise unknown("precision", precision, _PRECISIONS)
    layout = Layout.parse(mesh)
    return opened(read_stored(path, layout, checkpoint), layout, precision)


def opened(
    stored: Stored, layout: Layout, precision: Precision | Literal["auto"] = "float32"
) -> Model | Loaded[Any]:
    blueprint, weights, folder, step = stored
    if isinstance(blueprint, OverBlueprint):
        base = opened(Stored(blueprint.base, base_weights(weights), None), layout, precision)
        assert isinstance(base, Model)
        kind: type[OverBase] = SamplerModel
        if isinstance(config := blueprint.config, FlowConfig):
            kind = DefinitionModel if isinstance(config.target, Definitions) else FlowModel
        return kind(FlowRunner(blueprint, weights, layout), runner_of(base), folder, step, _TAGGER)
    use_compilation_cache()
    chosen = agreed_precision() if precision == "auto" else precision
    if chosen != blueprint.precision:
        blueprint = dataclasses.replace(blueprint, precision=chosen)
    weights = weights | frozen_weights(blueprint, layout)
    if isinstance(blueprint, Blueprint):
        return Model(Runner(blueprint, weights, layout), folder, step, _TAGGER)
    if isinstance(blueprint, SequenceBlueprint):
        return sequence_model(SequenceRunner(blueprint, weights, layout), folder, step)
    if isinstance(blueprint, FeatureBlueprint):
        return FeatureModel(FeatureRunner(blueprint, weights, layout), folder, step)
    return pair_model(TaskRunner(blueprint, weights, layout), folder, step)


def read_stored(path: PathLike, layout: Layout, checkpoint: Checkpoint = "latest") -> Stored:
    if shipped := shipped_folder(path):
        _check_latest(path, checkpoint)
        autoencoder, arrays = read_shipped(shipped)
        return Stored(autoencoder, layout.place_weights(arrays), shipped)
    home = Home(path if is_bucket(path) else hub.folder_of(path, _HUB_FILES))
    folder = home.folder
    if not home.is_described and has_sentence_pipeline(folder) and checkpoint == "latest":
        return untrained_encoder(str(path), layout)
    if (hub.is_hub_id(path) or is_bucket(path)) and not home.is_described:
        raise InputError(f"{path}: not a model of lvae_jax; it has no {DESCRIPTION}")
    blueprint = (run := Run.read(folder)).blueprint
    if run.is_exported:
        _check_latest(path, checkpoint)
        shapes = _saved_shapes(blueprint, layout)  # an untrained sentence encoder has none
        weights = checkpoints.read_exported(folder / WEIGHTS, shapes) if shapes else {}
        return Stored(blueprint, weights, folder.resolve())
    step = _chosen_step(home.root, checkpoint)
    return Stored(
        blueprint, saved_weights(home.root, step, blueprint, layout), folder.resolve(), step
    )


def untrained_encoder(backbone: str, layout: Layout) -> Stored:
    """With its own pooling or, if it has none, the mean of its last states."""
    if hub.is_hub_id(backbone) and "@" in backbone:
        raise InputError(f"{backbone}: a sentence-transformers model opens without a revision")
    config = TaskConfig(
        encoder=Encoder(backbone=backbone),
        head=Siamese(objective="regression"),
        training=Training(epochs=1, precision="float32"),
    )
    blueprint = resolve_published(config)
    return Stored(blueprint, initial_fitted_weights(blueprint, layout), None)


def _check_latest(path: PathLike, checkpoint: Checkpoint) -> None:
    if checkpoint != "latest":
        raise InputError(f"{path}: checkpoint applies to a run, and this is a model folder")


def _chosen_step(run: checkpoints.Root, checkpoint: Checkpoint) -> int:
    if not (steps := checkpoints.saved_steps(run)):
        raise InputError(f"{run}: has no checkpoint yet; repeat its training command")
    if checkpoint == "latest":
        if not checkpoints.read_position(run, steps[-1]).finished:
            log.info(f"{run} has not finished training; using step {steps[-1]}")
        return steps[-1]
    if checkpoint == "best":
        if (best := checkpoints.read_position(run, steps[-1]).best_step) is None:
            raise InputError(f"{run}: has no record of a best checkpoint")
        checkpoint = best
    if str(checkpoint) not in map(str, steps):
        known = ", ".join(map(str, ["latest", "best", *steps]))
        raise InputError(f"{run}: has no checkpoint {checkpoint}; choose from {known}")
    return int(checkpoint)


def saved_weights(
    folder: checkpoints.Root, step: int, blueprint: AnyBlueprint, layout: Layout
) -> Weights:
    """What was trained or fitted."""
    return checkpoints.read_arrays(folder, step, "weights", _saved_shapes(blueprint, layout))


def verify_weights(
    folder: checkpoints.Root, step: int, blueprint: AnyBlueprint, layout: Layout
) -> None:
    checkpoints.verify_arrays(folder, step, "weights", _saved_shapes(blueprint, layout))


def _saved_shapes(blueprint: AnyBlueprint, layout: Layout) -> Shapes:
    return layout.shaped_like(blueprint.skeleton.shapes(nnx.Param, Fitted))
