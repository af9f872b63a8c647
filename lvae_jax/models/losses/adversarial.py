"""The terms of an adversarial autoencoder: a critic of the latents, and a variance penalty."""

import dataclasses
import functools
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.term import (
    ForwardPass,
    HeadContext,
    Logs,
    LossHead,
    Outputs,
    RowLoss,
    Term,
)
from lvae_jax.nn.distributions import Z
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.weights import stop_gradient

_LARGEST_LOG_RATIO = 10.0

Scores = Float[Array, " batch"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adversarial(RowLoss):
    """The critic f estimates log q(z) - log p(z). Each side learns with the other fixed.

    `classifier` (Makhzani et al. 2016) is logistic regression, and the encoder's loss is
    -log sigmoid(-f). `dual` (Fang et al. 2022) is the bound E_q f - E_p exp f + 1 on the KL.
    """

    kind = "adversarial"

    weight: float = bounded(2.0, least=0)
    objective: Literal["classifier", "dual"] = "classifier"
    hidden: int = bounded(512, least=1, most=65_536)

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return Critic(self, context.space.size, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        critic, model = map(outputs.average, outputs.by_term[self.kind])
        return critic + self.weight * model, {self.kind: model, "critic": critic}


class Critic(LossHead):
    def __init__(self, config: Adversarial, size: int, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.objective = config.objective
        self.hidden, self.out = dense(size, config.hidden), dense(config.hidden, 1, scale=0.1)

    def __call__(self, forward: ForwardPass) -> tuple[Scores, Scores]:
        return self.losses(forward.z, forward.space.draw_from_prior(len(forward.z), forward.key))

    def losses(self, encoded: Z, drawn: Z) -> tuple[Scores, Scores]:
        """The critic's loss and the model's, for each row."""
        of_encoded, of_drawn = (self.log_ratio(jax.lax.stop_gradient(z)) for z in (encoded, drawn))
        fooled, fooling = map(stop_gradient(self).log_ratio, (encoded, drawn))
        if self.objective == "dual":
            return jnp.expm1(of_drawn) - of_encoded, fooled - jnp.expm1(fooling)
        of_prior = jax.nn.softplus(-fooling)  # only its gradient counts, for a prior that learns
        return (
            jax.nn.softplus(-of_encoded) + jax.nn.softplus(of_drawn),
            jax.nn.softplus(fooled) + of_prior - jax.lax.stop_gradient(of_prior),
        )

    def log_ratio(self, z: Z) -> Scores:
        raw = self.out(jax.nn.relu(self.hidden(z)))[:, 0]
        if self.objective == "classifier":
            return raw
        return _LARGEST_LOG_RATIO * jnp.tanh(raw / _LARGEST_LOG_RATIO)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sharpness(Term):
    """sum_d |log variance|, which keeps the posteriors wide (Rubenstein et al. 2018)."""

    kind = "sharpness"
    needs_posterior: ClassVar[bool] = True

    weight: float = bounded(0.01, least=0)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        total = outputs.average(abs(outputs.posterior.log_variance).sum(axis=1))
        return self.weight * total, {self.kind: total}
