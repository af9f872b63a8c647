"""One latent for each of the encoder's states, each given those before it (Hu et al. 2022)."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck, Densities, LatentSpace
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense, standardize

LIMIT = 5.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layered(Bottleneck):
    """With r_l = tanh(A r_(l-1) + B z_(l-1) + b), the prior of z_l is a map of r_l, and its
    posterior a map of r_l and state l. Each z_l has `size` numbers; z is all of them, joined."""

    kind = "layered"

    def latent_size(self, states: int) -> int:
        return self.size * states

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        if features % states:
            raise InputError(
                f"bottleneck=layered: {features} features do not divide over {states} states; "
                "set encoder.whiten=0"
            )
        return _Layered(self.size, features // states, states, rngs)


class _Layer(nnx.Module):
    def __init__(self, size: int, features: int, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.history = dense(2 * size, size)
        self.prior = dense(size, 2 * size, scale=0.1)
        self.posterior = dense(size, 2 * size, scale=0.1)
        self.evidence = dense(features, 2 * size, scale=0.5, bias=False)


class _Layered(LatentSpace):
    def __init__(self, size: int, features: int, layers: int, rngs: nnx.Rngs) -> None:
        self.size, self.part_size = size * layers, size
        self.layers = nnx.List([_Layer(size, features, rngs) for _ in range(layers)])

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        # GPT-2's middle layers hold a few numbers in the thousands, which would only be clipped.
        states = (standardize(state, 1e-5) for state in self._parts(features))
        found = (layer.evidence(state) for layer, state in zip(self.layers, states, strict=True))
        return _joined([_halves(both) for both in found])

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        def choose(layer: int, densities: Densities) -> Z:
            if key is None:
                return densities.posterior.mean
            return densities.moments.sample(jax.random.fold_in(key, layer))

        return self._walk(evidence, evidence.mean.shape[:-1], choose)[0]

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        parts = self._parts(z)
        return self._walk(evidence, z.shape[:-1], lambda layer, _: parts[layer])[1]

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        def choose(layer: int, densities: Densities) -> Z:
            assert isinstance(densities.prior, DiagonalGaussian)
            return densities.prior.sample(jax.random.fold_in(key, layer))

        return self._walk(DiagonalGaussian.standard(self.size), (count,), choose)[0]

    def _walk(
        self,
        evidence: DiagonalGaussian,
        batch: tuple[int, ...],
        choose: Callable[[int, Densities], Z],
    ) -> tuple[Z, Densities]:
        history = z = jnp.zeros((*batch, self.part_size))
        told = zip(*map(self._parts, evidence), strict=True)
        chosen, steps = [], []
        for index, (layer, both) in enumerate(zip(self.layers, told, strict=True)):
            history = jnp.tanh(layer.history(jnp.concatenate([history, z], axis=-1)))
            posterior = layer.posterior(history) + jnp.concatenate(both, axis=-1)
            pair = (x.clip(-LIMIT, LIMIT) for x in (posterior, layer.prior(history)))
            steps.append(Densities(*map(_halves, pair)))
            chosen.append(z := choose(index, steps[-1]))
        return jnp.concatenate(chosen, axis=-1), Densities(*map(_joined, zip(*steps, strict=True)))

    def _parts(self, x: Array) -> list[Array]:
        return jnp.split(x, len(self.layers), axis=-1)


def _halves(both: Array) -> DiagonalGaussian:
    return DiagonalGaussian(*jnp.split(both, 2, axis=-1))


def _joined(parts: list[DiagonalGaussian] | tuple[DiagonalGaussian, ...]) -> DiagonalGaussian:
    return DiagonalGaussian(*(jnp.concatenate(x, axis=-1) for x in zip(*parts, strict=True)))
