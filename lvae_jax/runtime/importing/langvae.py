"""Converts a folder that the LangVAE package (0.6) saved."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from lvae_jax.base import hub
from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike, read_json
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.models.config import Config
from lvae_jax.models.decoder import Decoder
from lvae_jax.models.encoders.pooled import Encoder
from lvae_jax.models.injections.window import Window
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.runtime.importing.torch_files import read_state_dict
from lvae_jax.runtime.resolve import resolve
from lvae_jax.runtime.storage.export import model_destination, write_model_folder
from lvae_jax.runtime.storage.load import Stored

_FILES = ("encoder_cfg.json", "decoder_cfg.json", "encoder.pt", "decoder.pt")
_OLDER = "was saved by a release of LangVAE before 0.6, whose layout is not supported"

# What LangVAE assumes of these encoders when a folder names no preset: pooling, and normalising.
_PRESETS = {
    "stella_en_1.5B_v5": ("mean", True),
    "multilingual-e5-large-instruct": ("mean", True),
    "gte-Qwen2-1.5B-instruct": ("last", True),
    "SFR-Embedding-2_R": ("last", True),
}


def import_langvae(
    source: PathLike,
    out: PathLike,
    *,
    encoder: str | None = None,
    decoder: str | None = None,
    stop_at_end: bool = False,
    with_backbones: bool = False,
    force: bool = False,
) -> Path:
    """Writes the LangVAE model of a folder or Hub id to the model folder `out`.

    `encoder` and `decoder` say where its backbones are now, if they have moved. LangVAE keeps
    the words that follow an end token; `stop_at_end` drops them, and decodes faster. `force`
    replaces a model folder at `out`.
    """
    target = model_destination(out, force=force)
    folder = hub.folder_of(source, _FILES)
    _check_layout(folder, source)
    config = _config(folder, {"encoder": encoder, "decoder": decoder}, stop_at_end)
    tensors = {side: read_state_dict(folder / f"{side}.pt") for side in ("encoder", "decoder")}
    spec = resolve(config, texts=())
    weights = _encoder_weights(tensors["encoder"], spec, folder / "encoder.pt")
    weights |= _decoder_weights(tensors["decoder"], spec, folder / "decoder.pt")
    stored = Stored(spec, Layout.parse().place_weights(weights), None)
    write_model_folder(stored, target, with_backbones=with_backbones, force=force)
    return target


def _check_layout(folder: Path, source: PathLike) -> None:
    if not folder.is_dir():
        raise InputError(f"{source}: {'not a' if folder.exists() else 'no such'} folder")
    if missing := [name for name in _FILES if not (folder / name).exists()]:
        if any(folder.glob("*coder.pkl")):
            raise InputError(f"{source}: holds pickled modules, which are never run; it {_OLDER}")
        inner = next(folder.glob(f"**/final_model/{_FILES[0]}"), None)
        hint = f"; did you mean {inner.parent}?" if inner else ""
        raise InputError(f"{source}: not a LangVAE model; it has no {missing[0]}{hint}")


def _config(folder: Path, moved: Mapping[str, str | None], stop_at_end: bool) -> Config:
    saved = {side: read_json(folder / f"{side}_cfg.json", dict) for side in moved}

    def entry(side: str, name: str, kind: type) -> Any:
        value = saved[side].get(name)
        if type(value) is not kind or (isinstance(value, int) and not 0 < value <= 65_536):
            wanted = "text" if kind is str else "a whole number from 1 to 65,536"
            raise InputError(f"{folder / side}_cfg.json: {name} must be {wanted}, not {value!r}")
        return value

    if saved["decoder"].get("conditional"):
        raise InputError(
            f"{folder / 'decoder_cfg.json'}: conditional models, which decode from annotations as "
            "well as the latent, are not supported"
        )
    names = {side: moved[side] or entry(side, "model_path", str) for side in moved}
    pooling, normalize = _pooling(saved["encoder"], folder / "encoder_cfg.json")
    max_length = entry("decoder", "max_len", int)
    return Config(
        encoder=Encoder(
            backbone=names["encoder"], pooling=pooling, normalize=normalize, round_trip=True
        ),
        bottleneck=Gaussian(size=entry("encoder", "latent_size", int)),
        injections=(Window(slots=max_length + 1, dropout=0.1),),
        decoder=Decoder(backbone=names["decoder"], first_position=1, stop_at_end=stop_at_end),
        max_length=max_length,
    ).with_training(precision="float32")


def _pooling(saved: Mapping[str, Any], path: Path) -> tuple[Any, bool]:
    if not (preset := saved.get("automodel_preset")):
        return _PRESETS.get(str(saved.get("model_path")).rpartition("/")[2], ("mean", False))
    pooling = preset.get("pooling_method", "mean") if isinstance(preset, dict) else None
    if pooling not in ("mean", "cls", "last"):
        raise InputError(f"{path}: pooling_method must be mean, cls or last, not {pooling!r}")
    return pooling, bool(preset.get("normalize"))


def _encoder_weights(
    tensors: dict[str, np.ndarray], spec: ModelSpec[Config], path: Path
) -> dict[str, np.ndarray]:
    encoder, size = spec.module.abstract.encoder, spec.config.bottleneck.size
    found = tensors.get("linear.weight", np.empty(0))
    if found.ndim == 2 and found.shape[1] > encoder.width:
        raise InputError(
            f"{path}: takes {found.shape[1]} numbers, but the encoder gives {encoder.width}; "
            "either that is the wrong backbone, or the model also reads annotations, which is "
            "not supported"
        )
    _check_tensors(tensors, {"linear.weight": (2 * size, encoder.width)}, path)
    mean, log_variance = np.split(found.T / np.float32(encoder.gain), 2, axis=1)
    return {"bottleneck/mean/kernel": mean, "bottleneck/log_variance/kernel": log_variance}


def _decoder_weights(
    tensors: dict[str, np.ndarray], spec: ModelSpec[Config], path: Path
) -> dict[str, np.ndarray]:
    if any(re.match(r"context_embedder|context_hidden\.weight", name) for name in tensors):
        raise InputError(f"{path}: {_OLDER}")
    shapes, names = spec.module.shapes(nnx.Param), {}
    for layer in range(spec.backbones["decoder"].architecture.layers):
        for ours, theirs in (("kernel", "weight"), ("bias", "bias")):
            names[f"injections/window/layers/{layer}/{ours}"] = f"context_hidden.{layer}.{theirs}"
    _check_tensors(tensors, {x: shapes[ours].shape[::-1] for ours, x in names.items()}, path)
    return {ours: tensors[theirs].T for ours, theirs in names.items()}


def _check_tensors(
    tensors: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]], path: Path
) -> None:
    for name in sorted(tensors.keys() - shapes.keys()):
        raise InputError(f"{path}: neither LangVAE nor the backbone explains the tensor {name!r}")
    for name, shape in shapes.items():
        if name not in tensors:
            raise InputError(f"{path}: the tensor {name!r} is missing")
        if tensors[name].shape != shape:
            raise InputError(
                f"{path}: the tensor {name!r} has shape {tensors[name].shape}, but the settings "
                f"and the backbone need {shape}"
            )
        if not np.isfinite(tensors[name]).all():
            raise InputError(f"{path}: the tensor {name!r} holds NaN or infinity")
