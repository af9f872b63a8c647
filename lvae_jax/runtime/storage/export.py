"""Writes a model folder: a model without its optimiser, to be shared."""

import dataclasses
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from flax import nnx

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike, new_folder, output_folder, write_text, writing
from lvae_jax.base.notices import log
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.architecture import Side
from lvae_jax.nn.backbones.sources import WHOLE_ENCODER
from lvae_jax.nn.backbones.tensor_files import weight_files
from lvae_jax.nn.parallel import hosts
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.nn.weights import Fitted, Frozen
from lvae_jax.runtime.initial_params import frozen_weights, verified_source
from lvae_jax.runtime.storage import checkpoints
from lvae_jax.runtime.storage.load import Stored, read_stored
from lvae_jax.runtime.storage.model_card import model_card
from lvae_jax.runtime.storage.run_folder import (
    BACKBONES,
    CARD,
    DESCRIPTION,
    WEIGHTS,
    Run,
    is_model_folder,
)
from lvae_jax.runtime.storage.run_log import LOG, last_scores
from lvae_jax.runtime.storage.trained_encoder import write_encoder
from lvae_jax.runtime.trained_model import TrainedModel, origin_of


def export(
    model: TrainedModel[Any] | PathLike,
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
    model: TrainedModel[Any] | PathLike,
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
    if not with_backbones and (local := _local_backbones(stored.spec)):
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
    spec, weights, origin, step = stored
    with new_folder(out, replace=force) as folder:
        if isinstance(spec.config, TaskConfig):
            write_encoder(folder, spec, weights | frozen_weights(spec, Layout.local()))
        if spec.base:  # where its base lay is not for others to know
            spec = dataclasses.replace(spec, config=spec.config.with_settings({"base": ""}))
        if with_backbones or spec.copies:
            spec = _copy_backbones(spec, folder)
        for name in _local_backbones(spec):
            log.warning(f"{out} will open only where {name} exists; see --with-backbones")
        spec = dataclasses.replace(spec, seen=stored.spec.seen)
        Run(spec, data_sha256=None).write(folder)
        if weights:
            checkpoints.write_exported(folder / WEIGHTS, weights)
        write_text(folder / CARD, model_card(spec, last_scores(origin, step) if origin else {}))
        kept = (LOG, CARD) if step is None else (LOG,)
        for name in kept:
            if origin and (origin / name).exists():
                shutil.copyfile(origin / name, folder / name)


def _stored(model: TrainedModel[Any] | PathLike) -> Stored:
    if isinstance(model, TrainedModel):
        runner, folder, step, has_other_backbones = origin_of(model)
        if has_other_backbones:
            raise InputError(
                "the model's frozen backbones were replaced, and a model folder would lose that; "
                "to train them, use a recipe with tuning=full"
            )
        kept, layout = runner.spec.module.shapes(nnx.Param, Fitted), runner.layout
        stored = Stored(runner.spec, {n: runner.weights[n] for n in kept}, folder, step)
    else:
        stored = read_stored(model, layout := Layout.parse())
    return stored._replace(weights=layout.fetch(stored.weights)) if hosts.several() else stored


def _needed_sides(spec: ModelSpec) -> list[Side]:
    if spec.base:
        return _needed_sides(spec.base)
    frozen = spec.module.shapes(Frozen)
    return [side for side in spec.config.sides if any(name.startswith(side) for name in frozen)]


def _local_backbones(spec: ModelSpec) -> list[str]:
    needed = (spec.backbones[side] for side in _needed_sides(spec))
    return [backbone.name for backbone in needed if Path(backbone.name).is_absolute()]


def _copy_backbones(spec: ModelSpec, folder: Path) -> ModelSpec:
    """The copies are the original files, so the recorded hashes hold for them."""
    if spec.base:
        base = _copy_backbones(spec.base, folder)
        return ModelSpec.stacked(spec.config, base, spec.tables)
    copied: dict[str, str] = {}
    for side in _needed_sides(spec):
        if (sha256 := spec.backbones[side].sha256) in copied:
            continue
        if (source := verified_source(spec, side).folder) is not None:
            (folder / BACKBONES / side).mkdir(parents=True)
            for file in weight_files(source):
                shutil.copyfile(file, folder / BACKBONES / side / file.name)
            copied[sha256] = f"./{BACKBONES}/{side}"
    # A path on this machine would mean nothing to others, and is not theirs to know.
    names = {
        side: copied[backbone.sha256]
        for side, backbone in spec.backbones.items()
        if backbone.sha256 in copied and Path(backbone.name).is_absolute()
    }
    renamed: dict[str, Any] = {
        "config": spec.config.with_settings({f"{s}.backbone": x for s, x in names.items()}),
        "backbones": {
            side: dataclasses.replace(backbone, name=names.get(side, backbone.name))
            for side, backbone in spec.backbones.items()
        },
    }
    return dataclasses.replace(spec, **renamed)
