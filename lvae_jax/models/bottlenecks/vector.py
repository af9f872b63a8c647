"""One plain vector between T5's encoder and its decoder (Zhang et al. 2023)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import TokenValues
from lvae_jax.models.bottlenecks.passage import BottleneckOutput, TokenBottleneck, TokenLatent
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.quantizing import Gaps

_ENCODER_SIZED = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vector(TokenBottleneck):
    kind = "vector"

    size: int = bounded(512, least=1, most=65_536)
    states: int = bounded(16, least=1, most=512)
    """How many the vector is unfolded into."""

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> TokenLatent:
        return _Vector(self, width, precision, rngs)


class _Vector(TokenLatent):
    def __init__(self, config: Vector, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.states = config.states
        self.fold = Dense(width, config.size, precision="float32", rngs=rngs)
        self.unfold = dense(config.size, config.states * width)
        self.up, self.down = dense(width, 4 * width), dense(4 * width, width, scale=0)

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        context = self.context(self.latent(states))
        both = min(self.states, states.mask.shape[1])
        compared = (x[:, :both] for x in (states.values, context.values, states.mask))
        return BottleneckOutput(context, Gaps.between(*compared))

    def latent(self, states: TokenValues) -> TokenValues:
        total = jnp.where(states.mask[..., None], states.values, 0).sum(axis=1, keepdims=True)
        z = jnp.tanh(self.fold(unit_rms(total, 1e-6)))
        return TokenValues(z, jnp.ones((len(z), 1), bool))

    def to_vector(self, latent: TokenValues, length: int) -> Float[Array, "batch latent"]:
        return latent.values[:, 0]

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        return self.context(TokenValues(z[:, None], jnp.ones((len(z), 1), bool)))

    def context(self, latent: TokenValues) -> TokenValues:
        x = self.unfold(latent.values[:, 0]).reshape(len(latent.values), self.states, -1)
        x += self.down(jax.nn.relu(self.up(unit_rms(x, 1e-6))))
        return TokenValues(_ENCODER_SIZED * x, jnp.ones(x.shape[:2], bool))
