"""Writes a trained encoder whole, so that its folder is a backbone like any other."""

import dataclasses
from pathlib import Path

import numpy as np
import safetensors.numpy

from lvae_jax.backbones.own_format import write_described
from lvae_jax.backbones.sources import WHOLE_ENCODER
from lvae_jax.model.task import TaskBlueprint
from lvae_jax.nn.weights import Weights

_PREFIX = "encoder/backbone/"


def write_encoder(folder: Path, blueprint: TaskBlueprint, weights: Weights) -> None:
    """`weights` holds the frozen ones too. LoRA's updates are added into the kernels."""
    arrays = {
        name.removeprefix(_PREFIX): np.asarray(weight, np.float32)
        for name, weight in weights.items()
        if name.startswith(_PREFIX)
    }
    for layer in [x.removesuffix("/lora_in/kernel") for x in arrays if "/lora_in/" in x]:
        update = arrays.pop(f"{layer}/lora_in/kernel") @ arrays.pop(f"{layer}/lora_out/kernel")
        arrays[f"{layer}/kernel"] = arrays[f"{layer}/kernel"] + update
    used = blueprint.skeleton.abstract.encoder.backbone.architecture
    pipeline = blueprint.config.encoder.pipeline(used)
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
        "tokenizer": blueprint.tokenizers["encoder"].to_json(),
    }
    write_described(folder / WHOLE_ENCODER, arrays, facts)


def _write_dense(folder: Path, weights: Weights, layer: str) -> None:
    """As sentence-transformers stores one."""
    arrays = {"linear.weight": np.asarray(weights[f"{layer}/kernel"]).T.copy()}
    if f"{layer}/bias" in weights:
        arrays["linear.bias"] = np.asarray(weights[f"{layer}/bias"])
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
