"""Codebook features (Tamkin et al. 2023): a sublayer's output becomes the sum of a few codes."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Int

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Settings, bounded
from lvae_jax.nn.layers import unit_rms
from lvae_jax.nn.precision import TransposedKernel, matmul
from lvae_jax.nn.quantizing import States
from lvae_jax.nn.steering import Sublayer
from lvae_jax.nn.weights import DataInitParam


@dataclasses.dataclass(frozen=True, kw_only=True)
class LayerCodebooks(Settings):
    size: int = bounded(2048, least=2, most=1 << 20)
    active: int = bounded(8, least=1, most=1024)
    """Codes that are summed for each token, in each codebook."""
    layers: tuple[int, ...] = ()
    """Counted from 0; none means every layer."""
    sublayers: tuple[Sublayer, ...] = ("mlp",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.active > self.size:
            raise InputError(f"codebooks.active ({self.active}) is more than codebooks.size")
        if not self.sublayers:
            raise InputError("codebooks.sublayers needs attention, mlp or both")

    def sites(self, layers: int) -> list[str]:
        """The names of the codebooks in a decoder of this many layers."""
        if any(not 0 <= layer < layers for layer in self.layers):
            raise InputError(f"codebooks.layers must be from 0 to {layers - 1}")
        return [
            site_name(layer, sublayer)
            for layer in sorted(set(self.layers)) or range(layers)
            for sublayer in sorted(set(self.sublayers))
        ]


def site_name(layer: int, sublayer: Sublayer) -> str:
    return f"{sublayer}{layer}"


class SummedCodes(nnx.Module):
    def __init__(self, config: LayerCodebooks, width: int) -> None:
        self.active, self.codes = config.active, DataInitParam(jnp.zeros((config.size, width)))

    def chosen(self, x: States) -> Int[Array, "batch seq active"]:
        """By cosine, highest first."""
        directions = TransposedKernel(unit_rms(self.codes[...], 1e-12))
        return jax.lax.top_k(matmul(x, directions, "float32"), self.active)[1]

    def summed(self, codes: Int[Array, "batch seq active"]) -> States:
        return self.codes[...][codes].sum(axis=-2)
