"""Runs a module that knows attributes, on this host and over any number of rows."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.data.attributes import FREE, Attributes
from lvae_jax.models.bottlenecks.attributed import AttributedSpace
from lvae_jax.models.samplers.sampler import Sampling
from lvae_jax.runtime.autoencoder_runner import Latents
from lvae_jax.runtime.batching import map_arrays, power_of_two

Wanted = Int[np.ndarray, "rows attributes"]

_FEWEST_ROWS, _MOST_ROWS = 16, 1024


class AttributeController:
    def __init__(
        self, module: AttributedSpace | Sampling, attributes: Attributes, *, composes: bool = True
    ) -> None:
        self.attributes, self._composes, self._module = attributes, composes, nnx.split(module)

    def asked(self, given: Mapping[str, object]) -> Int[np.ndarray, " attributes"]:
        wanted = self.attributes.asked(given)
        if (wanted != FREE).sum() > 1 and not self._composes:
            raise InputError("attributes: ppvae takes one at a time; latentops composes several")
        return wanted

    def chances(self, z: Latents) -> list[Float[np.ndarray, "rows values"]]:
        """Of each attribute."""
        each = (own - np.logaddexp.reduce(own, 1, keepdims=True) for own in self._all("logits", z))
        return list(map(np.exp, each))

    def drawn(self, wanted: Wanted, key: jax.Array) -> Latents:
        return self._all("drawn", wanted, key=key)

    def moved(self, z: Latents, wanted: Wanted) -> Latents:
        return self._all("moved", z, wanted)

    def _all(self, method: str, *inputs: np.ndarray, key: jax.Array | None = None) -> Any:
        def compute(block: tuple[np.ndarray, ...], first: int) -> Any:
            keys = [] if key is None else [jax.random.fold_in(key, first)]
            return _called(*self._module, method, *block, *keys)

        size = min(max(power_of_two(len(inputs[0])), _FEWEST_ROWS), _MOST_ROWS)
        return map_arrays(compute, inputs, size)


@functools.partial(jax.jit, static_argnums=(0, 2))
def _called(graph: nnx.GraphDef[Any], weights: Any, method: str, *inputs: Any) -> Any:
    return getattr(nnx.merge(graph, weights), method)(*inputs)
