"""Categorical variables after a Gaussian (Dupont 2018), or alone."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.bottleneck import Densities, LatentSpace
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.models.bottlenecks.pair import WithContent, joined
from lvae_jax.nn.distributions.categories import Categories, numbers_of, one_hots
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.quantizing import straight_through

_MOST_VALUES = 65_536


@dataclasses.dataclass(frozen=True, kw_only=True)
class Joint(Gaussian):
    kind = "joint"

    size: int = bounded(16, least=0, most=65_536)
    categories: tuple[int, ...] = (10,)
    """The number of values of each variable."""
    temperature: float = bounded(0.67, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.categories, default=0) < 2 or sum(self.categories) > _MOST_VALUES:
            raise InputError(
                f"bottleneck.categories must list numbers of at least 2, with a sum of at most "
                f"{_MOST_VALUES:,}, not {list(self.categories)}"
            )

    def latent_size(self, states: int) -> int:
        return self.size + sum(self.categories)

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        kinds = CategorySpace(self.categories, self.temperature, features, rngs)
        return WithContent(super().build(features, states, rngs), kinds) if self.size else kinds


class CategorySpace(LatentSpace):
    """The decoder reads one-hot vectors, whose gradient is that of a Gumbel softmax."""

    def __init__(
        self, counts: Sequence[int], temperature: float, features: int, rngs: nnx.Rngs
    ) -> None:
        self.counts, self.temperature, self.size = tuple(counts), temperature, len(counts)
        self.scores = Dense(features, sum(counts), precision="float32", rngs=rngs)

    @property
    def width(self) -> int:
        return sum(self.counts)

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian(logits := self.scores(features), jnp.zeros_like(logits))

    def posterior(self, evidence: DiagonalGaussian) -> Categories:
        return Categories.of(evidence.mean, self.counts)

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        posterior = self.posterior(evidence)
        return posterior.mean if key is None else posterior.sample(key)

    def unfolded(self, z: Z) -> Z:
        return joined(*one_hots(z, self.counts))

    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        soft = (
            jax.nn.softmax(x / self.temperature) for x in self.posterior(evidence).perturbed(key)
        )
        return straight_through(self.unfolded(z), joined(*soft))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        uniform = Categories.of(jnp.zeros(self.width), self.counts)
        return Densities(self.posterior(evidence), uniform)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        indices = jax.random.randint(key, (count, self.size), 0, jnp.array(self.counts))
        return numbers_of(indices, self.counts)
