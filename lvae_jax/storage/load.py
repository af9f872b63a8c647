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
from lvae_jax.nn.device import agreed_precision, use_compilation_cache
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.bucket import is_bucket
from lvae_jax.storage.home import Home
from lvae_jax.storage.model_card import CARD
from lvae_jax.storage.run_folder import BACKBONES, DESCRIPTION, WEIGHTS, Run
from lvae_jax.storage.run_log import LOG

Checkpoint = int | str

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
    step: int | None = None
    """Of a run's checkpoint."""


def load(
    path: PathLike,
    *,
    precision: Literal["auto", "float32", "bfloat16"] = "float32",
    mesh: str | None = None,
    checkpoint: Checkpoint = "latest",
) -> Model:
    """The model of a folder or of `owner/name[@revision]`.

    Of a run, `checkpoint` is the `latest`, the `best` on validation, or a step.
    It computes in float32 however it was trained, so that vectors agree between machines and
    batches. Ask for another `precision` to trade that for speed.
    """
    if precision not in _PRECISIONS:
        raise unknown("precision", precision, _PRECISIONS)
    layout = Layout.parse(mesh)
    blueprint, weights, folder, step = read_stored(path, layout, checkpoint)
    use_compilation_cache()
    chosen = agreed_precision() if precision == "auto" else precision
    if chosen != blueprint.precision:
        blueprint = dataclasses.replace(blueprint, precision=chosen)
    return Model(
        Runner(blueprint, weights | frozen_weights(blueprint, layout), layout), folder, step
    )


def read_stored(path: PathLike, layout: Layout, checkpoint: Checkpoint = "latest") -> Stored:
    home = Home(path if is_bucket(path) else hub.folder_of(path, _HUB_FILES))
    folder = home.folder
    if (hub.is_hub_id(path) or is_bucket(path)) and not home.is_described:
        raise InputError(f"{path}: not a model of lvae_jax; it has no {DESCRIPTION}")
    blueprint = (run := Run.read(folder)).blueprint
    if run.is_exported:
        if checkpoint != "latest":
            raise InputError(f"{path}: checkpoint applies to a run, and this is a model folder")
        weights = checkpoints.read_exported(folder / WEIGHTS, _saved_shapes(blueprint, layout))
        return Stored(blueprint, weights, folder.resolve())
    step = _chosen_step(home.root, checkpoint)
    return Stored(
        blueprint, saved_weights(home.root, step, blueprint, layout), folder.resolve(), step
    )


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
    folder: checkpoints.Root, step: int, blueprint: Blueprint, layout: Layout
) -> Weights:
    """What was trained or fitted."""
    return checkpoints.read_arrays(folder, step, "weights", _saved_shapes(blueprint, layout))


def _saved_shapes(blueprint: Blueprint, layout: Layout) -> checkpoints.Shapes:
    return layout.shaped_like(blueprint.skeleton.shapes(nnx.Param, Fitted))
