"""Matches a folder's tensors to a backbone's weights, and leaves none unexplained."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import jax
import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.families.catalog import FAMILIES
from lvae_jax.nn.backbones.families.family import Stored
from lvae_jax.nn.backbones.tensor_files import Tensor, list_tensors, read_tensor, weight_files


def read_weights(
    folder: Path, architecture: Architecture, wanted: Mapping[str, jax.ShapeDtypeStruct]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each wanted weight. `architecture` is the files' own, however little is wanted."""
    family = FAMILIES[architecture.family]
    table = family.weights(architecture)
    found = {family.plain_name(n): x for n, x in list_tensors(weight_files(folder)).items()}
    explained = {x.name for ours, x in table.items() if not _is_absent_bias(ours, architecture)}
    other_stack = "encoder." if architecture.causal else "decoder."
    for plain in sorted(found.keys() - explained):
        if plain in family.zero:
            _check_zero(found[plain])
        elif not (family.two_stacks and plain.startswith(other_stack)) and not re.fullmatch(
            family.unused, plain
        ):
            file, name, *_ = found[plain]
            raise InputError(f"{file}: the config does not explain the tensor {name!r}")
    for ours, shape in wanted.items():
        if (stored := table[ours]).name not in found:
            raise InputError(f"{folder}: the tensor {stored.name!r} is missing")
        yield ours, read_tensor(found[stored.name], stored, shape)


def _is_absent_bias(ours: str, architecture: Architecture) -> bool:
    *_, layer, leaf = ours.split("/")
    if leaf != "bias" or layer == "pooler":
        return False
    if layer.endswith("norm"):
        return architecture.rms_norm
    return layer.replace("gate", "up") not in architecture.biases


def _check_zero(tensor: Tensor) -> None:
    whole = jax.ShapeDtypeStruct(tensor.shape, np.float32)
    if read_tensor(tensor, Stored(tensor.name), whole).any():
        raise InputError(f"{tensor.file}: a tensor {tensor.name!r} other than 0 is not supported")
