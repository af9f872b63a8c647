"""Opens a run folder, a model folder or a Hub id as a model."""

import dataclasses
from pathlib import Path
from typing import Literal, NamedTuple

from flax import nnx

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.first_weights import frozen_weights
from lvae_jax.model.model import Model
from lvae_jax.model.runner import Runner
from lvae_jax.nn.device import faster_precision, use_compilation_cache
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.model_card import CARD
from lvae_jax.storage.run_folder import BACKBONES, DESCRIPTION, WEIGHTS, Run
from lvae_jax.storage.run_log import LOG

_PRECISIONS = ("auto", "float32", "bfloat16")
_HUB_FILES = (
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

    blueprint: Blueprint
    weights: Weights
    folder: Path | None


def load(
    path: PathLike,
    *,
    precision: Literal["auto", "float32", "bfloat16"] = "float32",
    mesh: str | None = None,
) -> Model:
    """The model of a folder (of a run, at its latest checkpoint), or of `owner/name[@revision]`.

    It computes in float32 however it was trained, so that vectors agree between machines and
    batches. Ask for another `precision` to trade that for speed.
    """
    if precision not in _PRECISIONS:
        raise unknown("precision", precision, _PRECISIONS)
    layout = Layout.parse(mesh)
    blueprint, weights, folder = read_stored(path, layout)
    use_compilation_cache()
    chosen = faster_precision() if precision == "auto" else precision
    if chosen != blueprint.precision:
        blueprint = dataclasses.replace(blueprint, precision=chosen)
    return Model(Runner(blueprint, weights | frozen_weights(blueprint, layout), layout), folder)


def read_stored(path: PathLike, layout: Layout) -> Stored:
    folder = hub.folder_of(path, _HUB_FILES)
    if hub.is_hub_id(path) and not (folder / DESCRIPTION).exists():
        raise InputError(f"{path}: not a model of lvae_jax; it has no {DESCRIPTION}")
    blueprint = (run := Run.read(folder)).blueprint
    if run.is_exported:
        weights = checkpoints.read_exported(folder / WEIGHTS, _saved_shapes(blueprint, layout))
        return Stored(blueprint, weights, folder.resolve())
    step = checkpoints.latest_step(folder)
    if step is None:
        raise InputError(f"{folder}: has no checkpoint yet; repeat its training command")
    if not checkpoints.read_position(folder, step).finished:
        log.info(f"{folder} has not finished training; using step {step}")
    return Stored(blueprint, saved_weights(folder, step, blueprint, layout), folder.resolve())


def saved_weights(folder: Path, step: int, blueprint: Blueprint, layout: Layout) -> Weights:
    """What was trained or fitted."""
    return checkpoints.read_arrays(folder, step, "weights", _saved_shapes(blueprint, layout))


def _saved_shapes(blueprint: Blueprint, layout: Layout) -> checkpoints.Shapes:
    return layout.shaped_like(blueprint.skeleton.shapes(nnx.Param, Fitted))
