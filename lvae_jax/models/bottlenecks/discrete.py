"""Discrete latents of a sentence: categorical variables, and residual quantisation."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.base import (
    Bottleneck,
    ContentFactorSpace,
    Densities,
    LatentSpace,
    concat_groups,
)
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.nn.distributions import (
    Categoricals,
    DiagonalGaussian,
    PointMass,
    Z,
    category_coordinates,
    one_hots,
)
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.quantizing import CodeScorer, straight_through

_MOST_VALUES = 65_536


@dataclasses.dataclass(frozen=True, kw_only=True)
class Joint(Gaussian):
    """Categorical variables after a Gaussian (Dupont 2018), or alone if `size` is 0."""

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
        return (
            ContentFactorSpace(super().build(features, states, rngs), kinds) if self.size else kinds
        )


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

    def posterior(self, evidence: DiagonalGaussian) -> Categoricals:
        return Categoricals.of(evidence.mean, self.counts)

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        posterior = self.posterior(evidence)
        return posterior.mean if key is None else posterior.sample(key)

    def decoder_input(self, z: Z) -> Z:
        return concat_groups(*one_hots(z, self.counts))

    def training_decoder_input(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        soft = (
            jax.nn.softmax(x / self.temperature)
            for x in self.posterior(evidence).with_gumbel_noise(key)
        )
        return straight_through(self.decoder_input(z), concat_groups(*soft))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        uniform = Categoricals.of(jnp.zeros(self.width), self.counts)
        return Densities(self.posterior(evidence), uniform)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        indices = jax.random.randint(key, (count, self.size), 0, jnp.array(self.counts))
        return category_coordinates(indices, self.counts)


Predictor = Callable[[int, Z], Float[Array, "*batch codes"]]
"""From a level and the sum of the codes above it, the logits of a prior."""

_FIRST_SPREAD, _SHRINKING = 0.5, 0.5
_FIRST_LEAD = 32.0  # keeps the first logits a few nats apart at any size


@dataclasses.dataclass(frozen=True, kw_only=True)
class Residual(Bottleneck):
    """A sum of one code a level, each chosen for the residual above it (Hosking et al. 2022)."""

    kind = "residual"

    levels: int = bounded(3, least=1, most=32)
    codes: int = bounded(16, least=2, most=65_536)
    temperature: float = bounded(1.5, above=0)
    depth_dropout: float = bounded(0.3, least=0, most=1)
    """In training, the chance that a level past the first is dropped, with all below it."""

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> "ResidualSpace":
        return ResidualSpace(self, features, rngs)


class ResidualSpace(LatentSpace):
    """Outside training the posterior is a single point: the best code of each level."""

    def __init__(self, config: Residual, features: int, rngs: nnx.Rngs) -> None:
        self.config, self.size = config, config.size
        self.mean = Dense(features, self.size, precision="float32", rngs=rngs, scale=_FIRST_SPREAD)
        spreads = _FIRST_SPREAD * _SHRINKING ** jnp.arange(config.levels)[:, None, None]
        shape = (config.levels, config.codes, config.size)
        self.codes = nnx.Param(spreads * jax.random.normal(rngs.params(), shape))

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian(mean := self.mean(features), jnp.zeros_like(mean))

    def indices(self, x: Z) -> Int[Array, "*batch levels"]:
        found = []
        for book in self.codes[...]:
            found.append(CodeScorer.of_nearness(book)(x).argmax(axis=-1))
            x = x - book[found[-1]]
        return jnp.stack(found, axis=-1)

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        chosen = self.codes[...][jnp.arange(self.config.levels), self.indices(evidence.mean)]
        return chosen.sum(axis=-2)

    def draw_in_training(self, evidence: DiagonalGaussian, key: PRNGKeyArray) -> Z:
        config, total = self.config, jnp.zeros_like(evidence.mean)
        kept = jnp.ones((len(total), 1), bool)
        for level, book in enumerate(self.codes[...]):
            noise_key, depth_key = jax.random.split(jax.random.fold_in(key, level))
            logits = CodeScorer.of_nearness(book)(evidence.mean - total) * _FIRST_LEAD / self.size
            noisy = (logits + jax.random.gumbel(noise_key, logits.shape)) / config.temperature
            hard = jax.nn.one_hot(noisy.argmax(axis=-1), config.codes)
            total += kept * matmul(straight_through(hard, jax.nn.softmax(noisy)), book, "float32")
            kept &= ~jax.random.bernoulli(depth_key, config.depth_dropout, kept.shape)
        return total

    def densities(
        self, evidence: DiagonalGaussian, z: Z, predictor: Predictor | None = None
    ) -> Densities:
        indices, total = self.indices(evidence.mean), jnp.zeros_like(evidence.mean)
        log_mass = certain = jnp.zeros(total.shape[:-1])
        for level, book in enumerate(jax.lax.stop_gradient(self.codes[...])):
            logs = jax.nn.log_softmax((predictor or self._uniform)(level, total))
            log_mass += jnp.take_along_axis(logs, indices[..., level, None], axis=-1)[..., 0]
            total += book[indices[..., level]]
        return Densities(PointMass(total, certain), PointMass(total, log_mass))

    def draw_from_prior(
        self, count: int, key: PRNGKeyArray, predictor: Predictor | None = None
    ) -> Z:
        total = jnp.zeros((count, self.size))
        for level, book in enumerate(self.codes[...]):
            logits = (predictor or self._uniform)(level, total)
            total += book[jax.random.categorical(jax.random.fold_in(key, level), logits)]
        return total

    def _uniform(self, level: int, above: Z) -> Float[Array, "*batch codes"]:
        return jnp.zeros((*above.shape[:-1], self.config.codes))


class CodePredictor(nnx.Module):
    """A prior over the codes given another vector, to which it passes no gradient."""

    def __init__(self, config: Residual, given: int, width: int, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.given, self.above = dense(given, width), dense(config.size, width, bias=False)
        self.levels = nnx.List([dense(width, config.codes, scale=0) for _ in range(config.levels)])

    def __call__(self, given: Z) -> Predictor:
        known = self.given(jax.lax.stop_gradient(given))
        return lambda level, above: self.levels[level](jax.nn.gelu(known + self.above(above)))
