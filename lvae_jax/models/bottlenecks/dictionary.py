"""A prior of sparse mixtures of learned atoms, with atoms for each value (Fang et al. 2022)."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import FREE, Values, or_else, or_random
from lvae_jax.models.bottlenecks.attributed import Attributed, AttributedSpace
from lvae_jax.models.bottlenecks.bottleneck import Densities
from lvae_jax.models.bottlenecks.gaussian import GaussianSpace
from lvae_jax.nn.distributions.categories import ByVariable
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.precision import matmul


@dataclasses.dataclass(frozen=True, kw_only=True)
class Dictionary(Attributed):
    """It has no density. Its KL is taken to the diagonal Gaussian of its mean and variance."""

    kind = "dictionary"

    atoms: int = bounded(64, least=2, most=65_536)
    """For each value."""
    concentration: float = bounded(0.05, least=1e-3, most=100)
    """Of the Dirichlet distribution of their weights."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior.kind != "standard":
            raise InputError("bottleneck.prior: a dictionary is its own prior")

    def build_for(self, counts: Sequence[int], features: int, rngs: nnx.Rngs) -> AttributedSpace:
        if len(counts) > 1:
            raise InputError("bottleneck=dictionary takes one attribute; see attributes.columns")
        return _Dictionary(self, counts[0], features, rngs)


class _Dictionary(GaussianSpace, AttributedSpace):
    config: Dictionary

    def __init__(self, config: Dictionary, values: int, features: int, rngs: nnx.Rngs) -> None:
        super().__init__(config, features, rngs)
        self.counts, self.shrinking = (values,), config.atoms * config.concentration + 1
        draws = jax.random.normal(rngs.params(), (values, config.atoms, config.size))
        self.atoms = nnx.Param(self.shrinking**0.5 * draws)  # so that draws have variance 1

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        centres, within = self._centres, self.atoms[...].var(axis=1).mean(axis=0) / self.shrinking
        variance = centres.var(axis=0) + within
        return Densities(evidence, DiagonalGaussian(centres.mean(axis=0), jnp.log(variance + 1e-6)))

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        return self.drawn(jnp.full((count, 1), FREE), key)

    def logits(self, z: Z) -> ByVariable:
        return [-jnp.square(z[:, None] - self._centres).sum(axis=-1) / 2]

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Z:
        value_key, share_key = jax.random.split(key)
        chosen = jax.nn.one_hot(or_random(wanted, self.counts, value_key)[:, 0], self.counts[0])
        even = jnp.full(self.config.atoms, self.config.concentration)
        shares = chosen[..., None] * jax.random.dirichlet(share_key, even, (len(wanted), 1))
        atoms = self.atoms[...].reshape(-1, self.size)
        return matmul(shares.reshape(len(wanted), -1), atoms, "float32")

    def moved(self, z: Z, wanted: Values) -> Z:
        now = self.logits(z)[0].argmax(axis=1)
        return z + self._centres[or_else(wanted[:, 0], now)] - self._centres[now]

    @property
    def _centres(self) -> Z:
        return self.atoms[...].mean(axis=1)
