"""Any bottleneck's q(z|x) as a distrax distribution."""

import distrax
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.models.bottlenecks.base import LatentSpace
from lvae_jax.nn.distributions import DiagonalGaussian, Z
from lvae_jax.nn.flow import Flow


def posterior_of(space: LatentSpace, evidence: DiagonalGaussian) -> distrax.Distribution:
    """The posterior as a distrax distribution, whose batch is the rows and event the latent."""
    if space.has_gaussian_posterior:
        # A `MultivariateNormalDiag` keeps its scale in bound methods, so it cannot leave `jax.jit`.
        normal = distrax.Normal(evidence.mean, jnp.exp(evidence.log_variance / 2))
        return distrax.Independent(normal, 1)
    return SpacePosterior(space, evidence)


class SpacePosterior(distrax.Distribution):
    """A posterior of another family, by its space's own draws and densities.

    `mean` is what `encode` gives. For a curved, layered or discrete latent that is the
    distribution's centre or mode, and `variance` is the spread around it that the probes use.
    """

    def __init__(self, space: LatentSpace, evidence: DiagonalGaussian) -> None:
        self._space, self._evidence = space, evidence

    @property
    def event_shape(self) -> tuple[int, ...]:
        return (self._space.size,)

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._evidence.mean.shape[:-1]

    def mean(self) -> Z:
        return self._space.draw(self._evidence, None)

    def variance(self) -> Z:
        posterior = self._space.densities(self._evidence, mean := self.mean()).posterior
        return jnp.broadcast_to(jnp.exp(posterior.log_variance), mean.shape)

    def log_prob(self, value: Z) -> Float[Array, "*batch"]:
        def of_one_draw(z: Z) -> Array:
            return self._space.densities(self._evidence, z).posterior.log_prob(z)

        shape = jnp.broadcast_shapes(value.shape, rows := (*self.batch_shape, self._space.size))
        draws = jnp.broadcast_to(value, shape).reshape(-1, *rows)
        return jax.vmap(of_one_draw)(draws).reshape(shape[:-1])

    def _sample_n(self, key: PRNGKeyArray, n: int) -> Z:
        return jax.vmap(lambda own: self._space.draw(self._evidence, own))(jax.random.split(key, n))


class FlowedPosterior(distrax.Distribution):
    """The image of a posterior under a flow. It has draws and densities, but no closed moments."""

    def __init__(self, base: distrax.Distribution, flow: Flow) -> None:
        self._base, self._flow = base, flow

    @property
    def event_shape(self) -> tuple[int, ...]:
        return self._base.event_shape

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self._base.batch_shape

    def log_prob(self, value: Z) -> Float[Array, "*batch"]:
        z, log_det = self._flow.bijector().inverse_and_log_det(value.reshape(-1, value.shape[-1]))
        return self._base.log_prob(z.reshape(value.shape)) + log_det.reshape(value.shape[:-1])

    def _sample_n(self, key: PRNGKeyArray, n: int) -> Z:
        z = self._base.sample(seed=key, sample_shape=n)
        return self._flow.bijector().forward(z.reshape(-1, z.shape[-1])).reshape(z.shape)
