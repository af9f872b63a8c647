"""Reads safetensors files a block of rows at a time, so that no tensor is ever held twice."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.nn.backbones.families.family import Stored

_BLOCK_NUMBERS = 1 << 20
_ALIGNMENT = 64  # JAX takes such an array over as it is, and copies any other


class Tensor(NamedTuple):
    file: Path
    name: str
    shape: tuple[int, ...]
    dtype: str

    @property
    def is_float(self) -> bool:
        return self.dtype in ("F64", "F32", "F16", "BF16")


def weight_files(folder: Path) -> list[Path]:
    single = folder / "model.safetensors"
    files = [single] if single.exists() else sorted(folder.glob("model-*.safetensors"))
    if not files:
        raise InputError(f"{folder}: no model.safetensors; pickled PyTorch weights are not read")
    return files


def list_tensors(files: Iterable[Path]) -> dict[str, Tensor]:
    found = {}
    for file in files:
        try:
            with safetensors.safe_open(file, "numpy") as tensors:
                for name in tensors.keys():  # noqa: SIM118 (it is no mapping)
                    view = tensors.get_slice(name)
                    found[name] = Tensor(file, name, tuple(view.get_shape()), view.get_dtype())
        except (OSError, safetensors.SafetensorError) as error:
            raise InputError(f"{file}: cannot read the weights ({first_line(error)})") from error
    return found


def read_tensor(tensor: Tensor, stored: Stored, wanted: jax.ShapeDtypeStruct) -> np.ndarray:
    """The part of `tensor` that `stored` describes, in the shape and type `wanted`."""
    array = _aligned(wanted.shape, wanted.dtype)
    target = array.T if stored.transposed else array
    (part, parts), skipped = stored.share, stored.skipped_rows
    needed = list(target.shape)
    needed[0] += skipped
    needed[-1] *= parts
    if tensor.shape != tuple(needed):
        raise InputError(
            f"{tensor.file}: the tensor {tensor.name!r} has shape {tensor.shape}, "
            f"but the config needs {tuple(needed)}"
        )
    if not tensor.is_float:
        raise InputError(
            f"{tensor.file}: the tensor {tensor.name!r} is {tensor.dtype}; "
            "quantised weights are not supported"
        )
    rows = max(_BLOCK_NUMBERS // needed[-1], 1) if len(needed) > 1 else needed[0]
    for first in range(skipped, needed[0], rows):
        # Opened anew each time, so that the pages already read leave this process's memory.
        with safetensors.safe_open(tensor.file, "numpy") as tensors:
            block = tensors.get_slice(tensor.name)[first : min(first + rows, needed[0])]
        target[first - skipped :][:rows] = np.split(block, parts, axis=-1)[part]
    return array


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + _ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
