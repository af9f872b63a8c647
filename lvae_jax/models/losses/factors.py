"""Terms that give each generating factor a variable of its own."""

import dataclasses
import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck
from lvae_jax.models.bottlenecks.gaussian import Gaussian, is_plain_gaussian
from lvae_jax.models.bottlenecks.joint import CategorySpace, Joint
from lvae_jax.models.bottlenecks.pair import WithContent
from lvae_jax.models.losses.term import ForwardPass, Logs, Outputs, RowLoss, log_mean_exp
from lvae_jax.nn.distributions.categories import ByVariable, Categories, by_variable
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.precision import matmul


class Variables(NamedTuple):
    """The posteriors and their draws. Either kind may have none."""

    gaussian: DiagonalGaussian
    numbers: Z
    log_chances: ByVariable
    one_hots: ByVariable


@dataclasses.dataclass(frozen=True, kw_only=True)
class _OfVariables(RowLoss):
    rise: float = bounded(0.5, least=0, most=1)
    """The share of the run over which a capacity climbs from 0."""

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        is_joint = isinstance(bottleneck, Joint) and bottleneck.prior == Gaussian().prior
        fits = is_joint or is_plain_gaussian(bottleneck)
        return None if fits else "bottleneck=joint or gaussian, and the standard prior"

    def per_row(self, forward: ForwardPass) -> Variables:
        kinds = forward.space.kinds if isinstance(forward.space, WithContent) else forward.space
        if not isinstance(kinds, CategorySpace):
            return Variables(forward.evidence, forward.z, [], [])
        border = forward.space.size - kinds.size
        return Variables(
            DiagonalGaussian(*(x[:, :border] for x in forward.evidence)),
            forward.z[:, :border],
            Categories.of(forward.evidence.mean[:, border:], kinds.counts).log_chances,
            by_variable(forward.unfolded[:, border:], kinds.counts),
        )

    def _risen(self, progress: Float[Array, ""]) -> Float[Array, ""]:
        return jnp.minimum(progress / self.rise, 1) if self.rise else jnp.ones(())


@dataclasses.dataclass(frozen=True, kw_only=True)
class Capacity(_OfVariables):
    """|KL - C| of the Gaussian plus that of the categories (Dupont 2018)."""

    kind = "capacity"

    weight: float = bounded(30.0, least=0)
    continuous: float = bounded(5.0, least=0)
    discrete: float = bounded(5.0, least=0)
    """In nats. Each is cut to what its variables can hold."""

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        found: Variables = outputs.by_term[self.kind]
        kl, border, risen = (
            outputs.average(outputs.kl),
            found.numbers.shape[1],
            self._risen(progress),
        )
        most = sum(math.log(own.shape[1]) for own in found.log_chances)
        continuous, discrete = kl[:border].sum(), kl[border:].sum()
        misses = abs(continuous - risen * self.continuous * bool(border))
        misses += abs(discrete - jnp.minimum(risen * self.discrete, most))
        return self.weight * misses, {"continuous_kl": continuous, "discrete_kl": discrete}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TotalCorrelation(_OfVariables):
    """The KL in its three parts (Chen et al. 2018), with the total correlation held to a capacity
    (Mercatali and Freitas 2021): beta (information + marginal KL) + weight |TC - C|."""

    kind = "total_correlation"

    weight: float = bounded(4.0, least=0)
    capacity: float = bounded(0.0, least=0)
    beta: float = bounded(1.0, least=0)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        parts = kl_parts(outputs.by_term[self.kind], outputs.weights)
        information, correlation, marginal = map(outputs.average, parts)
        miss = abs(correlation - self._risen(progress) * self.capacity)
        logs = {"information": information, self.kind: correlation, "marginal_kl": marginal}
        return self.beta * (information + marginal) + self.weight * miss, logs


def kl_parts(found: Variables, weights: Float[Array, " batch"]) -> tuple[Array, Array, Array]:
    """For each row, log q(z|x) - log p(z) in three. q(z) is the batch's mean posterior."""
    both = zip(found.one_hots, found.log_chances, strict=True)
    of_categories = [matmul(hot, logs.T, "float32")[..., None] for hot, logs in both]
    of_numbers = found.gaussian.log_probs(found.numbers[:, None])
    logs = jnp.concatenate([of_numbers, *of_categories], axis=-1)  # draw, posterior, variable
    own = jnp.diagonal(logs.sum(axis=-1))
    together = log_mean_exp(logs.sum(axis=-1, keepdims=True), weights)[:, 0]
    apart = log_mean_exp(logs, weights).sum(axis=-1)
    prior = DiagonalGaussian.standard(found.numbers.shape[1]).log_prob(found.numbers)
    prior -= sum(math.log(hot.shape[1]) for hot in found.one_hots)
    return own - together, together - apart, apart - prior
