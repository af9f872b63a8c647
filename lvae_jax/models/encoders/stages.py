"""The dense layers and norms that follow the pooling of a sentence-transformers model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.errors import InputError
from lvae_jax.nn.backbones.families.family import Stored
from lvae_jax.nn.backbones.own_format import check_intact
from lvae_jax.nn.backbones.sentence_pipeline import Stage
from lvae_jax.nn.backbones.tensor_files import list_tensors, read_tensor, weight_files
from lvae_jax.nn.layers import ACTIVATIONS
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.weights import Fitted

_ACTIVATIONS = {**ACTIVATIONS, "identity": lambda x: x, "tanh": jnp.tanh}
_STORED = {"kernel": Stored("linear.weight", transposed=True), "bias": Stored("linear.bias")}


class _Dense(nnx.Module):
    """Never trained, but small, so it is saved with the model and needs no hash of its own."""

    def __init__(self, inputs: int, stage: Stage) -> None:
        self.kernel = Fitted(jnp.zeros((inputs, stage.outputs)))
        self.bias = Fitted(jnp.zeros(stage.outputs)) if stage.bias else None

    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        y = matmul(x, self.kernel[...], "float32")
        return y if self.bias is None else y + self.bias[...]


class Stages(nnx.Module):
    def __init__(self, width: int, stages: Sequence[Stage]) -> None:
        self.stages, layers = tuple(stages), {}
        for index, stage in enumerate(stages):
            if stage.folder:
                layers[f"dense_{index}"], width = _Dense(width, stage), stage.outputs
        self.layers, self.width = nnx.Dict(layers), width

    @property
    def normalises(self) -> bool:
        return bool(self.stages) and not self.stages[-1].folder

    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        for index, stage in enumerate(self.stages):
            if stage.folder:
                x = _ACTIVATIONS[stage.activation](self.layers[f"dense_{index}"](x))
            else:
                x *= jax.lax.rsqrt(jnp.maximum(jnp.square(x).sum(axis=1, keepdims=True), 1e-24))
        return x

    def read_weights(self, folder: Path) -> Iterator[tuple[str, np.ndarray]]:
        """By their paths in this module, from the backbone's `folder`."""
        for name, layer in self.layers.items():
            place = folder / str(self.stages[int(name.removeprefix("dense_"))].folder)
            for file in (files := weight_files(place)):
                check_intact(file)
            tensors = list_tensors(files)
            for leaf, stored in _STORED.items():
                if (weight := getattr(layer, leaf)) is None:
                    continue
                if stored.name not in tensors:
                    raise InputError(f"{place}: the tensor {stored.name!r} is missing")
                wanted = jax.ShapeDtypeStruct(weight.get_value().shape, np.float32)
                yield f"layers/{name}/{leaf}", read_tensor(tensors[stored.name], stored, wanted)
