"""Two spaces side by side."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.models.bottlenecks.bottleneck import Densities, Geometry, LatentSpace
from lvae_jax.nn.distributions.density import Product, SideBySide, Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian


class Pair(LatentSpace):
    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        """The first one's evidence must be as wide as its latent."""
        raise NotImplementedError

    @property
    def width(self) -> int:
        return sum(space.width for space in self.spaces)

    @property
    def geometry(self) -> Geometry:
        return [part for space in self.spaces for part in space.geometry]

    @property
    def has_gaussian_posterior(self) -> bool:
        return all(space.has_gaussian_posterior for space in self.spaces)

    def apart(self, z: Z) -> list[Z]:
        return jnp.split(z, np.array([self.spaces[0].size]), axis=-1)

    def each(self, evidence: DiagonalGaussian) -> list[DiagonalGaussian]:
        return list(map(DiagonalGaussian, *map(self.apart, evidence)))

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian(*map(joined, *(space.evidence(features) for space in self.spaces)))

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        keys = (None, None) if key is None else jax.random.split(key)
        both = zip(self.spaces, self.each(evidence), keys, strict=True)
        return joined(*(space.draw(own, key) for space, own, key in both))

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, self.each(evidence), jax.random.split(key), strict=True)
        return joined(*(space.draw_in_training(own, key) for space, own, key in both))

    def unfolded(self, z: Z) -> Z:
        return joined(*(x.unfolded(own) for x, own in zip(self.spaces, self.apart(z), strict=True)))

    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        keys = jax.random.split(key)
        both = zip(self.spaces, self.each(evidence), self.apart(z), keys, strict=True)
        return joined(*(space.relaxed(own, part, key) for space, own, part, key in both))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        both = zip(self.spaces, self.each(evidence), self.apart(z), strict=True)
        return self._together(*(space.densities(own, part) for space, own, part in both))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        both = zip(self.spaces, jax.random.split(key), strict=True)
        return joined(*(space.draw_from_prior(count, key) for space, key in both))

    def _together(self, first: Densities, second: Densities) -> Densities:
        border = self.spaces[0].size
        return Densities(
            SideBySide(first.posterior, second.posterior, border),
            Product(first.prior, second.prior, border),
        )


class WithContent(Pair):
    """A space for a few known kinds of thing, after one for all the rest."""

    def __init__(self, content: LatentSpace, kinds: LatentSpace) -> None:
        self.content, self.kinds, self.size = content, kinds, content.size + kinds.size

    @property
    def spaces(self) -> tuple[LatentSpace, LatentSpace]:
        return self.content, self.kinds


def joined(*groups: Z) -> Z:
    return jnp.concatenate(groups, axis=-1)
