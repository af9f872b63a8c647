"""Opens a run folder as a model."""

import dataclasses
from pathlib import Path
from typing import Literal

from flax import nnx

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.files import PathLike
from lvae_jax.base.notices import log
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.model import Model
from lvae_jax.model.runner import Runner
from lvae_jax.nn.device import faster_precision, use_compilation_cache
from lvae_jax.nn.weights import Fitted, Weights
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.run_folder import Run

_PRECISIONS = ("auto", "float32", "bfloat16")


def load(
    path: PathLike,
    *,
    precision: Literal["auto", "float32", "bfloat16"] = "float32",
    mesh: str | None = None,
) -> Model:
    """The model of a run folder, at its latest checkpoint.

    It computes in float32 however it was trained, so that vectors agree between machines and
    batches. Ask for another `precision` to trade that for speed.
    """
    if precision not in _PRECISIONS:
        raise unknown("precision", precision, _PRECISIONS)
    folder = Path(path).expanduser()
    blueprint = Run.read(folder).blueprint
    step = checkpoints.latest_step(folder)
    if step is None:
        raise InputError(f"{folder}: has no checkpoint yet; repeat its training command")
    if not checkpoints.read_position(folder, step).finished:
        log.info(f"{folder} has not finished training; using step {step}")
    use_compilation_cache()
    chosen = faster_precision() if precision == "auto" else precision
    blueprint, layout = dataclasses.replace(blueprint, precision=chosen), Layout.parse(mesh)
    weights = saved_weights(folder, step, blueprint, layout) | blueprint.frozen_weights(layout)
    return Model(Runner(blueprint, weights, layout))


def saved_weights(folder: Path, step: int, blueprint: Blueprint, layout: Layout) -> Weights:
    """What was trained or fitted."""
    shapes = blueprint.skeleton.shapes(nnx.Param, Fitted)
    return checkpoints.read_arrays(folder, step, "weights", layout.shaped_like(shapes))
