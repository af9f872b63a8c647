"""A mixture of Gaussians, or of distributions that have a Gaussian's parameters."""

import dataclasses
from collections.abc import Callable

import jax
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.nn.distributions.density import Drawable, Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian


@dataclasses.dataclass(frozen=True)
class Mixture:
    logits: Float[Array, " components"]
    parameters: DiagonalGaussian
    """A row for each component."""
    family: Callable[[DiagonalGaussian], Drawable]

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        each = self.family(self.parameters).log_prob(z[..., None, :])
        return jax.nn.logsumexp(jax.nn.log_softmax(self.logits) + each, axis=-1)

    def draw(self, count: int, key: PRNGKeyArray) -> Z:
        choice_key, noise_key = jax.random.split(key)
        chosen = jax.random.categorical(choice_key, self.logits, shape=(count,))
        own = DiagonalGaussian(*(x[chosen] for x in self.parameters))
        return self.family(own).sample(noise_key)
