"""Flow matching (Lipman et al. 2023): a velocity field from N(0, I) to the sentences' latents."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Settings, bounded
from lvae_jax.data.attributes import FREE, Values, or_else
from lvae_jax.models.samplers.sampler import Classifier, Generator, Losses, Sampler
from lvae_jax.nn.distributions.flow import Points
from lvae_jax.nn.layers import Dense, standardize

_FREQUENCIES = np.pi * 2.0 ** np.arange(-1, 3, 0.5)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Field(Settings):
    hidden: int = bounded(384, least=1, most=65_536)
    layers: int = bounded(3, least=1, most=64)
    solver_steps: int = bounded(16, least=1, most=4096)
    """Of the midpoint rule."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowMatching(Sampler):
    kind = "flow_matching"
    needs_attributes: ClassVar[bool] = False

    field: Field = dataclasses.field(default_factory=Field)
    guidance: float = bounded(2.0, least=0, most=100)
    """In sampling, a factor on what the attributes add to the velocity (Ho and Salimans 2022)."""

    def generator(self, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> Generator:
        return Velocity(self.field, size, counts, self.guidance, rngs)


class Velocity(Generator):
    def __init__(
        self, config: Field, size: int, counts: Sequence[int], guidance: float, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.config, self.size, self.counts, self.guidance = config, size, tuple(counts), guidance
        width, told = config.hidden, 2 * len(_FREQUENCIES) + sum(counts)
        self.first, self.last = dense(size, width), dense(width, size, scale=0)
        self.layers = nnx.List([dense(width + told, width) for _ in range(config.layers)])

    def __call__(self, x: Points, time: Float[Array, "#batch 1"], values: Values) -> Points:
        angles = jnp.broadcast_to(time * _FREQUENCIES, (len(x), len(_FREQUENCIES)))
        hots = (jax.nn.one_hot(values[:, n], count) for n, count in enumerate(self.counts))
        told = jnp.concatenate([jnp.sin(angles), jnp.cos(angles), *hots], axis=1)
        hidden = self.first(x)
        for layer in self.layers:
            hidden += jax.nn.gelu(layer(jnp.concatenate([standardize(hidden, 1e-5), told], axis=1)))
        # The exact field from N(0, I) to itself, which the network has only to correct.
        return (2 * time - 1) / (time**2 + (1 - time) ** 2) * x + self.last(hidden)

    def losses(self, x: Points, values: Values, key: PRNGKeyArray) -> Losses:
        noise_key, time_key, hiding_key = jax.random.split(key, 3)
        noise = jax.random.normal(noise_key, x.shape)
        time, hidden_share = jax.random.uniform(time_key, (2, len(x), 1))
        # Each row hides its own share of the values, so that any subset can be asked for.
        shown = jnp.where(jax.random.uniform(hiding_key, values.shape) < hidden_share, FREE, values)
        found = self((1 - time) * noise + time * x, time, shown)
        return {"velocity": jnp.square(found - (x - noise)).mean(axis=1)}

    def drawn(self, wanted: Values, key: PRNGKeyArray, classifier: Classifier) -> Points:
        def guided(x: Points, time: Array) -> Points:
            plain = self(x, time, jnp.full_like(wanted, FREE))
            return plain + self.guidance * (self(x, time, wanted) - plain) if self.counts else plain

        return self._followed(guided, jax.random.normal(key, (len(wanted), self.size)), 0, 1)

    def moved(self, x: Points, wanted: Values, classifier: Classifier) -> Points:
        """Back to noise under the values that it has, and forth under those wanted."""
        now = jnp.stack([own.argmax(axis=1) for own in classifier(x)], axis=1)
        noise = self._followed(functools.partial(self, values=now), x, 1, 0)
        return self._followed(functools.partial(self, values=or_else(wanted, now)), noise, 0, 1)

    def _followed(
        self, field: Callable[[Points, Array], Points], x: Points, start: float, end: float
    ) -> Points:
        import diffrax  # slow to import

        steps = self.config.solver_steps
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda time, x, _: field(x, jnp.reshape(time, (1, 1)))),
            diffrax.Midpoint(),
            start,
            end,
            None,
            x,
            stepsize_controller=diffrax.StepTo(jnp.linspace(start, end, steps + 1)),
            max_steps=steps,
            adjoint=diffrax.ForwardMode(),  # a plain loop, which compiles fastest
            throw=False,
        ).ys[0]
