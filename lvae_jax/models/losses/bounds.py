"""Terms that stand in for the KL or tighten the ELBO, from more draws of each posterior."""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck
from lvae_jax.models.bottlenecks.gaussian import is_plain_gaussian
from lvae_jax.models.losses.term import ForwardPass, Logs, Outputs, RowLoss, log_mean_exp
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian


@dataclasses.dataclass(frozen=True, kw_only=True)
class DensityGap(RowLoss):
    """In each dimension, the KL of the batch's mean posterior to the prior (Zhang et al. 2022)."""

    kind = "density_gap"

    samples: int = bounded(8, least=1, most=1024)

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        return (
            None if is_plain_gaussian(bottleneck) else "bottleneck=gaussian and its standard prior"
        )

    def per_row(
        self, forward: ForwardPass
    ) -> tuple[DiagonalGaussian, Float[Array, "batch samples latent"]]:
        return forward.evidence, forward.evidence.sample(forward.key, (self.samples,)).swapaxes(
            0, 1
        )

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        posteriors, draws = outputs.by_term[self.kind]
        under_each = posteriors.log_probs(draws[:, :, None])
        mixed = log_mean_exp(under_each, outputs.weights)
        gaps = mixed - DiagonalGaussian.standard(draws.shape[-1]).log_probs(draws)
        gap = outputs.average(gaps.mean(axis=1)).sum()
        return self.weight * gap, {self.kind: gap}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImportanceWeighted(RowLoss):
    """-log mean_s p(x|z_s) p(z_s) / q(z_s|x) (Burda et al. 2016). Each draw runs the decoder."""

    kind = "importance_weighted"

    samples: int = bounded(3, least=1, most=64)

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        continuous = ("gaussian", "ordered", "poincare", "vmf", "layered")
        return None if bottleneck.kind in continuous else f"one of {', '.join(continuous)}"

    def per_row(self, forward: ForwardPass) -> Float[Array, " batch"]:
        def log_weight(z: Array, nll: Array) -> Array:
            posterior, prior = forward.densities(z)
            return prior.log_prob(z) - posterior.log_prob(z) - nll

        def another(key: Array) -> Array:
            z = forward.space.draw(forward.evidence, key)
            return log_weight(z, forward.decoder.nll(forward.batch.target, forward.steer(z)))

        others = jax.lax.map(another, jax.random.split(forward.key, self.samples - 1))
        every = jnp.concatenate([log_weight(forward.z, forward.nll)[None], others])
        return math.log(self.samples) - jax.nn.logsumexp(every, axis=0)
