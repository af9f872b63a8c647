"""Product injection (Hu et al. 2022): each layer's values are multiplied by a map of its latent."""

import dataclasses
import functools

import jax.numpy as jnp
from flax import nnx

from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering, Values


@dataclasses.dataclass(frozen=True, kw_only=True)
class Product(Injection):
    """v becomes (v + U v + a) * (1 + V z_l + b), which starts close to v.

    z_l is layer l's share of the latent, or the whole latent if that does not divide evenly.
    """

    kind = "product"

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _Product(latent, decoder, precision, rngs)


class _Product(Injector):
    def __init__(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        width, layers = decoder.memory_heads * decoder.head_width, range(decoder.layers)
        self.shares = 1 if latent % decoder.layers else decoder.layers
        self.values = nnx.List([dense(width, width, scale=0.0) for _ in layers])
        self.factors = nnx.List([dense(latent // self.shares, width, scale=0.1) for _ in layers])

    def __call__(self, cue: Cue) -> Steering:
        shares = jnp.split(cue.z, self.shares, axis=1)

        def multiply(layer: int, values: Values) -> Values:
            factor = 1 + self.factors[layer](shares[layer % self.shares])
            return (values + self.values[layer](values)) * factor[:, None]

        return Steering(value_maps=(multiply,))
