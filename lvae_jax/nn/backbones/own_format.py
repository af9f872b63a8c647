"""Weights under our own names, in one safetensors file that says what they are."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import replacing
from lvae_jax.nn.backbones.families.family import Stored
from lvae_jax.nn.backbones.tensor_files import list_tensors, read_tensor

_VERSION, _KEY = 1, "lvae_jax"


def write_described(path: Path, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> None:
    whole = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    checksums = {name: zlib.crc32(array.data) for name, array in whole.items()}
    description = json.dumps({"format_version": _VERSION, **facts, "crc32": checksums})
    with replacing(path) as temporary:
        temporary.touch()
        mode = temporary.stat().st_mode  # safetensors makes files that only their owner can read
        safetensors.numpy.save_file(whole, temporary, {_KEY: description})
        temporary.chmod(mode)


def read_description(path: Path) -> dict[str, Any] | None:
    """None for another program's file."""
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            if (text := (tensors.metadata() or {}).get(_KEY)) is None:
                return None
        version = (facts := json.loads(text))["format_version"]
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights ({first_line(error)})") from error
    if version != _VERSION:
        raise InputError(
            f"{path}: has format version {version!r}, but this release reads up to {_VERSION}; "
            "upgrade lvae_jax"
        )
    return dict(facts)


def check_intact(path: Path) -> None:
    """Raises if a file that `write_described` wrote has changed since, or is not finite."""
    if (facts := read_description(path)) is None:
        return
    for name in list_tensors([path]):
        with safetensors.safe_open(path, "numpy") as tensors:  # anew, to let go of the pages read
            array = tensors.get_tensor(name)
        if "crc32" in facts and zlib.crc32(array.data) != facts["crc32"].get(name):
            raise InputError(f"{path}: is damaged ({name} does not match its checksum)")
        if not np.isfinite(array).all():
            raise InputError(f"{path}: is damaged ({name} holds values that are not finite)")


def read_own_weights(
    path: Path, wanted: Mapping[str, jax.ShapeDtypeStruct]
) -> Iterator[tuple[str, np.ndarray]]:
    check_intact(path)
    tensors = list_tensors([path])
    for name, shape in wanted.items():
        if name not in tensors:
            raise InputError(f"{path}: the tensor {name!r} is missing")
        yield name, read_tensor(tensors[name], Stored(name), shape)
