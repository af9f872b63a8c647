"""Reads safetensors files into our weights, one tensor at a time."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import jax
import numpy as np
import safetensors

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.families import FAMILIES
from lvae_jax.base.errors import InputError, first_line


def weight_files(folder: Path) -> list[Path]:
    single = folder / "model.safetensors"
    files = [single] if single.exists() else sorted(folder.glob("model-*.safetensors"))
    if not files:
        raise InputError(f"{folder}: no model.safetensors; pickled PyTorch weights are not read")
    return files


def read_weights(
    folder: Path, architecture: Architecture, wanted: Mapping[str, jax.ShapeDtypeStruct]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each wanted weight. `architecture` is the files' own, however little is wanted."""
    family = FAMILIES[architecture.family]
    table = family.weights(architecture)
    found = {
        family.plain_name(name): (file, name)
        for file in weight_files(folder)
        for name in _names(file)
    }
    for plain in sorted(found.keys() - {stored.name for stored in table.values()}):
        if not re.fullmatch(family.unused, plain):
            file, name = found[plain]
            raise InputError(f"{file}: the config does not explain the tensor {name!r}")
    for ours, shape in wanted.items():
        if table[ours].name not in found:
            raise InputError(f"{folder}: the tensor {table[ours].name!r} is missing")
        file, name = found[table[ours].name]
        # Opened anew each time, so that the pages already read leave this process's memory.
        with safetensors.safe_open(file, "numpy") as tensors:
            array = table[ours].convert(tensors.get_tensor(name))
        if array.shape != shape.shape:
            raise InputError(
                f"{file}: the tensor {name!r} gives shape {array.shape}, "
                f"but the config needs {shape.shape}"
            )
        yield ours, np.ascontiguousarray(array, shape.dtype)


def _names(file: Path) -> list[str]:
    try:
        with safetensors.safe_open(file, "numpy") as tensors:
            return list(tensors.keys())
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{file}: cannot read the weights ({first_line(error)})") from error
