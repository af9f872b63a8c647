"""Writes a trained encoder whole, so that its folder is a backbone like any other."""

import dataclasses
import errno
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.own_format import check_intact, write_described
from lvae_jax.nn.backbones.sources import WHOLE_ENCODER
from lvae_jax.nn.weights import Weights

_PREFIX = "encoder/backbone/"


def write_encoder(folder: Path, spec: ModelSpec[TaskConfig], weights: Weights) -> None:
    """`weights` holds the frozen ones too. LoRA's updates are added into the kernels."""
    arrays = {
        name.removeprefix(_PREFIX): np.asarray(weight, np.float32)
        for name, weight in weights.items()
        if name.startswith(_PREFIX)
    }
    for layer in [x.removesuffix("/lora_in/kernel") for x in arrays if "/lora_in/" in x]:
        update = arrays.pop(f"{layer}/lora_in/kernel") @ arrays.pop(f"{layer}/lora_out/kernel")
        arrays[f"{layer}/kernel"] = arrays[f"{layer}/kernel"] + update
    used = spec.module.abstract.encoder.backbone.architecture
    pipeline = spec.config.encoder.pipeline(used)
    stages = []
    for index, stage in enumerate(pipeline.stages):
        if stage.folder:
            stage = dataclasses.replace(stage, folder=f"{index}_dense")
            _write_dense(
                folder / str(stage.folder), weights, f"encoder/stages/layers/dense_{index}"
            )
        stages.append(stage)
    architecture = dataclasses.replace(
        used,
        pooler=False,
        has_pooler=used.pooler,
        stored_as="float32",
        sentence_pipeline=dataclasses.replace(pipeline, stages=tuple(stages)),
    )
    facts = {
        "architecture": architecture.to_json(),
        "tokenizer": spec.tokenizers["encoder"].to_json(),
    }
    _write(folder / WHOLE_ENCODER, arrays, facts)


def has_intact_encoder(folder: Path) -> bool:
    """Whether `write_encoder` finished here, and its files are still as it left them."""
    try:
        for file in (folder / WHOLE_ENCODER, *folder.glob("*_dense/model.safetensors")):
            check_intact(file)
    except InputError:
        return False
    return True


def _write(path: Path, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> None:
    try:
        write_described(path, arrays, facts)
    except safetensors.SafetensorError as error:  # which is how it reports a full disk
        raise OSError(errno.EIO, first_line(error), str(path)) from error


def _write_dense(folder: Path, weights: Weights, layer: str) -> None:
    """As sentence-transformers stores one."""
    arrays = {"linear.weight": np.asarray(weights[f"{layer}/kernel"]).T.copy()}
    if f"{layer}/bias" in weights:
        arrays["linear.bias"] = np.asarray(weights[f"{layer}/bias"])
    folder.mkdir(exist_ok=True)
    _write(folder / "model.safetensors", arrays, {})
