"""Latents with a part for each of the data's attributes, such as sentiment."""

import abc
import dataclasses
import itertools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import FREE, Values, or_else, or_random
from lvae_jax.models.bottlenecks.bottleneck import BottleneckContext, Densities, LatentSpace
from lvae_jax.models.bottlenecks.gaussian import Gaussian, UnderStandardPrior
from lvae_jax.models.bottlenecks.joint import CategorySpace
from lvae_jax.models.bottlenecks.pair import WithContent, joined
from lvae_jax.nn.distributions.categories import ByVariable, indices_of, numbers_of, one_hots
from lvae_jax.nn.distributions.density import Estimated, Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.layers import Dense

_CERTAIN = 30.0
_FIRST_DISTANCE = 4.0  # between two values' centres, in standard deviations


class AttributedSpace(LatentSpace):
    """What a `AttributeController` needs of a space."""

    counts: tuple[int, ...]

    def logits(self, z: Z) -> ByVariable:
        raise NotImplementedError

    def logits_in_training(self, evidence: DiagonalGaussian, z: Z) -> ByVariable:
        return self.logits(z)

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Z:
        raise NotImplementedError

    def moved(self, z: Z, wanted: Values) -> Z:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Attributed(Gaussian, abc.ABC):
    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> LatentSpace:
        return self.build_for(context.attribute_counts, context.features, rngs)

    def decoder_width(self, context: BottleneckContext) -> int:
        return nnx.eval_shape(lambda: self.build_in(context, nnx.Rngs(0))).width

    @abc.abstractmethod
    def build_for(self, counts: Sequence[int], features: int, rngs: nnx.Rngs) -> AttributedSpace:
        """`counts` are the attributes' numbers of values."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Coded(Attributed):
    """After the content, each attribute's value as a classifier finds it (Hu et al. 2017)."""

    kind = "coded"

    def build_for(self, counts: Sequence[int], features: int, rngs: nnx.Rngs) -> AttributedSpace:
        return _Coded(self.build(features, 1, rngs), _Codes(counts, 1.0, features, rngs))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Labelled(Attributed):
    """After the content, a Gaussian group an attribute, with a centre a value (Li et al. 2022)."""

    kind = "labelled"

    label_size: int = bounded(4, least=1, most=4096)

    def build_for(self, counts: Sequence[int], features: int, rngs: nnx.Rngs) -> AttributedSpace:
        labels = _Labels(counts, self.label_size, features, rngs)
        return _Labelled(self.build(features, 1, rngs), labels)


class _Codes(CategorySpace):
    def relaxed(self, evidence: DiagonalGaussian, z: Z, key: PRNGKeyArray) -> Z:
        """Without a gradient, or reconstruction would give the values a meaning of its own."""
        return self.unfolded(z)


class _Coded(WithContent, AttributedSpace):
    kinds: _Codes

    def __init__(self, content: LatentSpace, codes: _Codes) -> None:
        super().__init__(content, codes)
        self.counts = codes.counts

    def logits(self, z: Z) -> ByVariable:
        return [_CERTAIN * hot for hot in one_hots(self.apart(z)[1], self.counts)]

    def logits_in_training(self, evidence: DiagonalGaussian, z: Z) -> ByVariable:
        return self.kinds.posterior(self.each(evidence)[1]).log_chances

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Z:
        return self.moved(self.draw_from_prior(len(wanted), key), wanted)

    def moved(self, z: Z, wanted: Values) -> Z:
        content, codes = self.apart(z)
        values = or_else(wanted, indices_of(codes, self.counts))
        return joined(content, numbers_of(values, self.counts))


class _Labels(UnderStandardPrior):
    """Its prior is the even mixture of N(centre, I), so `labels` plus `kl` is the KL to one."""

    def __init__(self, counts: Sequence[int], each: int, features: int, rngs: nnx.Rngs) -> None:
        self.counts, self.size = tuple(counts), each * len(counts)
        self.both = Dense(features, 2 * self.size, precision="float32", rngs=rngs, scale=0.1)
        draws = jax.random.normal(rngs.params(), (sum(counts), each))
        self.centres = nnx.Param(_FIRST_DISTANCE / math.sqrt(2 * each) * draws)

    def evidence(self, features: Float[Array, "batch features"]) -> DiagonalGaussian:
        return DiagonalGaussian.halves(self.both(features))

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(Estimated(evidence, z), self)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return self.drawn(jnp.full((count, len(self.counts)), FREE), key)

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Z:
        value_key, noise_key = jax.random.split(key)
        centres = self.centres_of(or_random(wanted, self.counts, value_key))
        return centres + jax.random.normal(noise_key, centres.shape)

    def log_prob(self, z: Z) -> Float[Array, "*batch"]:
        mixed = (jax.nn.logsumexp(x, axis=-1) - math.log(x.shape[-1]) for x in self.logits(z))
        return jnp.stack(list(mixed)).sum(axis=0)

    def logits(self, z: Z) -> ByVariable:
        """The density under each value."""
        groups = zip(jnp.split(z, len(self.counts), axis=-1), self._tables, strict=True)
        return [
            DiagonalGaussian(table, jnp.zeros_like(table)).log_prob(own[..., None, :])
            for own, table in groups
        ]

    def centres_of(self, values: Values) -> Z:
        return joined(*(table[values[:, place]] for place, table in enumerate(self._tables)))

    @property
    def _tables(self) -> list[Float[Array, "values each"]]:
        ends = itertools.pairwise(itertools.accumulate(self.counts, initial=0))
        return [self.centres[first:end] for first, end in ends]


class _Labelled(WithContent, AttributedSpace):
    kinds: _Labels

    def __init__(self, content: LatentSpace, labels: _Labels) -> None:
        super().__init__(content, labels)
        self.counts = labels.counts

    def logits(self, z: Z) -> ByVariable:
        return self.kinds.logits(self.apart(z)[1])

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Z:
        content_key, label_key = jax.random.split(key)
        content = self.content.draw_from_prior(len(wanted), content_key)
        return joined(content, self.kinds.drawn(wanted, label_key))

    def moved(self, z: Z, wanted: Values) -> Z:
        content, labels = self.apart(z)
        asked = jnp.repeat(wanted >= 0, labels.shape[1] // len(self.counts), axis=1)
        return joined(content, jnp.where(asked, self.kinds.centres_of(wanted), labels))
