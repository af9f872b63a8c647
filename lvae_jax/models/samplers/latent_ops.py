"""LatentOps (Liu et al. 2023): latents flow down the summed energies of their attributes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import Values, label_nll
from lvae_jax.models.samplers.flow_matching import Field, Velocity
from lvae_jax.models.samplers.sampler import Classifier, Generator, Losses, Sampler
from lvae_jax.nn.distributions.flow import Points

_FIRST_RATE, _LAST_RATE = 0.1, 20.0
_MOST_STEPS = 4096


@dataclasses.dataclass(frozen=True, kw_only=True)
class LatentOps(Sampler):
    """dz/dt = beta(t) / 2 grad E(z) from t = 1 to 0, where E = weight sum_a -log p(value_a | z)."""

    kind = "latent_ops"

    weight: float = bounded(4.0, least=0, most=1000)
    field: Field = dataclasses.field(default_factory=Field)
    """Of the flow that draws the points where sampling starts."""

    def generator(self, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> Generator:
        return _LatentOps(self.weight, Velocity(self.field, size, (), 1, rngs))


class _LatentOps(Generator):
    def __init__(self, weight: float, start: Velocity) -> None:
        self.weight, self.start = weight, start

    def losses(self, x: Points, values: Values, key: PRNGKeyArray) -> Losses:
        return self.start.losses(x, values, key)

    def drawn(self, wanted: Values, key: PRNGKeyArray, classifier: Classifier) -> Points:
        return self.moved(self.start.drawn(wanted, key, classifier), wanted, classifier)

    def moved(self, x: Points, wanted: Values, classifier: Classifier) -> Points:
        return descended(x, wanted, classifier, self.weight)


def descended(x: Points, wanted: Values, classifier: Classifier, weight: float) -> Points:
    """Each row takes steps of its own, so that it does not depend on the others."""
    import diffrax  # slow to import

    def energy(point: Float[Array, " latent"], values: Array) -> Float[Array, ""]:
        return weight * label_nll(classifier(point[None]), values[None])[0]

    def slope(time: Any, point: Array, values: Array) -> Array:
        rate = _FIRST_RATE + (_LAST_RATE - _FIRST_RATE) * time
        return rate / 2 * jax.grad(energy)(point, values)

    def solved(point: Array, values: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(slope),
            diffrax.Bosh3(),
            1.0,
            0.0,
            -1e-4,
            point,
            values,
            stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-4),
            max_steps=_MOST_STEPS,
            adjoint=diffrax.ForwardMode(),
            throw=False,
        ).ys[0]

    return jax.vmap(solved)(x, wanted)
