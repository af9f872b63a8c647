"""Writes a model folder: a model without its optimiser, to be shared."""

import dataclasses
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.backbones.sources import WHOLE_ENCODER
from lvae_jax.backbones.tensor_files import weight_files
from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike, new_folder, output_folder, write_text, writing
from lvae_jax.base.notices import log
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.first_weights import frozen_weights, verified_source
from lvae_jax.model.flow_blueprint import OverBlueprint
from lvae_jax.model.flow_model import OverBase, flow_of
from lvae_jax.model.loaded import Loaded, origin_of
from lvae_jax.model.model import Model, folder_of, runner_of, step_of
from lvae_jax.model.task import TaskBlueprint
from lvae_jax.nn.weights import Fitted, Frozen
from lvae_jax.parallel import hosts
from lvae_jax.parallel.mesh import Layout
from lvae_jax.storage import checkpoints
from lvae_jax.storage.load import Stored, read_stored
from lvae_jax.storage.model_card import CARD, model_card
from lvae_jax.storage.run_folder import (
    BACKBONES,
    DESCRIPTION,
    WEIGHTS,
    AnyBlueprint,
    Run,
    is_model_folder,
)
from lvae_jax.storage.run_log import LOG, last_scores
from lvae_jax.storage.trained_encoder import write_encoder


def export(
    model: Model | Loaded[Any] | PathLike,
    out: PathLike,
    *,
    with_backbones: bool = False,
    force: bool = False,
) -> Path:
    """Writes `model`, or the one that `load` would open by that name, to the new folder `out`.

    `with_backbones` copies the frozen backbones in, so that it opens without a network. A model
    folder keeps its card as you edited it, and the backbones that it holds. `force` replaces a
    model folder at `out`, and nothing else.
    """
    folder = hosts.together(
        lambda: model_destination(out, force=force) if hosts.is_first() else Path(out).expanduser(),
        "exporting",
    )
    stored = _stored(model)

    def write() -> None:
        if hosts.is_first():
            write_model_folder(stored, folder, with_backbones=with_backbones, force=force)

    hosts.together(write, "exporting")
    return folder


def model_destination(out: PathLike, *, force: bool) -> Path:
    """`out`, if a model folder may be written there. `force` never costs a run or other files."""
    folder = output_folder(out)
    with writing(folder):
        if not folder.exists() or not any(folder.iterdir()):
            return folder
    if not is_model_folder(folder):
        raise InputError(f"{folder}: already exists, and is no model folder; choose a new folder")
    if foreign := [x.name for x in sorted(folder.iterdir()) if not _is_ours(x.name)]:
        raise InputError(
            f"{folder}: already exists, and {foreign[0]} in it is no part of the model; "
            "choose a new folder"
        )
    if not force:
        raise InputError(f"{folder}: already exists; choose a new folder, or add --force")
    return folder


def _is_ours(name: str) -> bool:
    written = (DESCRIPTION, "tokenizers", WEIGHTS, BACKBONES, CARD, LOG, WHOLE_ENCODER)
    return name in written or re.fullmatch(r"\d+_dense", name) is not None


def push_to_hub(
    model: Model | Loaded[Any] | PathLike,
    repo_id: str,
    *,
    private: bool = True,
    with_backbones: bool = False,
    token: str | None = None,
) -> str:
    """Exports `model` to the Hugging Face repository `repo_id`, and returns the commit's address.

    A new repository is private unless you say otherwise. One that is already public is refused
    unless `private` is false.
    """
    stored = _stored(model)
    if not with_backbones and (local := _local_backbones(stored.blueprint)):
        raise InputError(
            f"the backbone {local[0]} is a folder here, which nobody else could read; "
            "upload it too (--with-backbones)"
        )

    def upload() -> str:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "model")
            write_model_folder(stored, folder, with_backbones=with_backbones)
            replaced = (f"{WEIGHTS}/*", f"{BACKBONES}/*", LOG)
            return hub.upload(folder, repo_id, private=private, token=token, replaced=replaced)

    commit = hosts.together(upload if hosts.is_first() else str, "uploading")
    return str(hosts.exchanged(commit, "uploading")[0])


def write_model_folder(
    stored: Stored, out: Path, *, with_backbones: bool = False, force: bool = False
) -> None:
    blueprint, weights, origin, step = stored
    with new_folder(out, replace=force) as folder:
        if isinstance(blueprint, TaskBlueprint):
            write_encoder(folder, blueprint, weights | frozen_weights(blueprint, Layout.local()))
        if isinstance(blueprint, OverBlueprint):  # where its base lay is not for others to know
            blueprint = dataclasses.replace(
                blueprint, config=blueprint.config.with_settings({"base": ""})
            )
        if with_backbones or blueprint.copies:
            blueprint = _copy_backbones(blueprint, folder)
        for name in _local_backbones(blueprint):
            log.warning(f"{out} will open only where {name} exists; see --with-backbones")
        blueprint = dataclasses.replace(blueprint, seen=stored.blueprint.seen)
        Run(blueprint, data_sha256=None).write(folder)
        if weights:
            checkpoints.write_exported(folder / WEIGHTS, weights)
        write_text(
            folder / CARD, model_card(blueprint, last_scores(origin, step) if origin else {})
        )
        kept = (LOG, CARD) if step is None else (LOG,)
        for name in kept:
            if origin and (origin / name).exists():
                shutil.copyfile(origin / name, folder / name)


def _stored(model: Model | Loaded[Any] | PathLike) -> Stored:
    if isinstance(model, Model | Loaded):
        runner, folder, step = _origin(model)
        kept, layout = runner.blueprint.skeleton.shapes(nnx.Param, Fitted), runner.layout
        stored = Stored(runner.blueprint, {n: runner.weights[n] for n in kept}, folder, step)
    else:
        stored = read_stored(model, layout := Layout.parse())
    return stored._replace(weights=layout.fetch(stored.weights)) if hosts.several() else stored


def _origin(model: Model | Loaded[Any]) -> tuple[Any, Path | None, int | None]:
    if isinstance(model, Loaded):
        return origin_of(model)
    runner = flow_of(model) if isinstance(model, OverBase) else runner_of(model)
    return runner, folder_of(model), step_of(model)


def _needed_sides(blueprint: AnyBlueprint) -> list[Side]:
    if isinstance(blueprint, OverBlueprint):
        return _needed_sides(blueprint.base)
    frozen = blueprint.skeleton.shapes(Frozen)
    return [
        side for side in blueprint.config.sides if any(name.startswith(side) for name in frozen)
    ]


def _local_backbones(blueprint: AnyBlueprint) -> list[str]:
    needed = (blueprint.backbones[side] for side in _needed_sides(blueprint))
    return [backbone.name for backbone in needed if Path(backbone.name).is_absolute()]


def _copy_backbones(blueprint: AnyBlueprint, folder: Path) -> AnyBlueprint:
    """The copies are the original files, so the recorded hashes hold for them."""
    if isinstance(blueprint, OverBlueprint):
        base = _copy_backbones(blueprint.base, folder)
        assert isinstance(base, Blueprint)
        return blueprint.over(base, blueprint.config, blueprint.tables)
    copied: dict[str, str] = {}
    for side in _needed_sides(blueprint):
        if (sha256 := blueprint.backbones[side].sha256) in copied:
            continue
        if (source := verified_source(blueprint, side).folder) is not None:
            (folder / BACKBONES / side).mkdir(parents=True)
            for file in weight_files(source):
                shutil.copyfile(file, folder / BACKBONES / side / file.name)
            copied[sha256] = f"./{BACKBONES}/{side}"
    # A path on this machine would mean nothing to others, and is not theirs to know.
    names = {
        side: copied[backbone.sha256]
        for side, backbone in blueprint.backbones.items()
        if backbone.sha256 in copied and Path(backbone.name).is_absolute()
    }
    renamed: dict[str, Any] = {
        "config": blueprint.config.with_settings({f"{s}.backbone": x for s, x in names.items()}),
        "backbones": {
            side: dataclasses.replace(backbone, name=names.get(side, backbone.name))
            for side, backbone in blueprint.backbones.items()
        },
    }
    return dataclasses.replace(blueprint, **renamed)
