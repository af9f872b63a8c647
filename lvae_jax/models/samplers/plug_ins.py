"""PPVAE (Duan et al. 2020): a small VAE of the latents of each attribute's each value."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import FREE, Values
from lvae_jax.models.samplers.sampler import Classifier, Generator, Losses, Sampler
from lvae_jax.nn.distributions.flow import Points
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.precision import contract

ByPlugIn = Float[Array, "batch plug_ins numbers"]

_HIDDEN = (64, 32)
_MOST_MISFIT = 2.0  # twice that of saying the mean; without a cap, pushing away never ends


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlugIns(Sampler):
    """MSE + miss on its own value, and negatives (miss - MSE) on others.

    The miss is |KL - capacity| over the root of the base latent's size.
    """

    kind = "plug_ins"
    composes: ClassVar[bool] = False
    reads_unlabelled: ClassVar[bool] = False

    size: int = bounded(20, least=1, most=4096)
    capacity: float = bounded(5.0, least=0)
    negatives: float = bounded(0.1, least=0, most=1)

    def generator(self, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> Generator:
        return _PlugIns(self, size, counts, rngs)


class _Networks(nnx.Module):
    """Perceptrons of one shape, which share no weight."""

    def __init__(self, count: int, widths: Sequence[int], rngs: nnx.Rngs) -> None:
        shapes = [(count, a, b) for a, b in itertools.pairwise(widths)]
        draws = [jax.random.normal(rngs.params(), shape) * shape[1] ** -0.5 for shape in shapes]
        self.kernels = nnx.List(map(nnx.Param, draws))
        self.biases = nnx.List([nnx.Param(jnp.zeros((count, width))) for width in widths[1:]])

    def __call__(self, x: ByPlugIn) -> ByPlugIn:
        for depth, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            x = jax.nn.leaky_relu(x, 0.2) if depth else x
            x = contract("bpi,pio->bpo", x, kernel[...], "float32") + bias[...]
        return x


class _PlugIns(Generator):
    def __init__(self, config: PlugIns, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> None:
        networks = functools.partial(_Networks, sum(counts), rngs=rngs)
        self.config, self.counts = config, tuple(counts)
        self.encoders = networks([size, *_HIDDEN, 2 * config.size])
        self.decoders = networks([config.size, *_HIDDEN[::-1], size])

    def losses(self, x: Points, values: Values, key: PRNGKeyArray) -> Losses:
        posterior = self._posterior(x)
        misfit = jnp.square(self.decoders(posterior.sample(key)) - x[:, None]).mean(axis=-1)
        kl = posterior.kl(DiagonalGaussian.standard(self.config.size)).sum(axis=-1)
        miss = abs(kl - self.config.capacity) / x.shape[1] ** 0.5
        of_plug_ins = jnp.repeat(values, np.array(self.counts), axis=1)
        is_own = of_plug_ins == np.concatenate([np.arange(count) for count in self.counts])
        pushed = self.config.negatives * (miss - jnp.minimum(misfit, _MOST_MISFIT))
        losses = jnp.where(is_own, misfit + miss, pushed) * (of_plug_ins != FREE)
        return {"plug_ins": losses.sum(axis=1)}

    def drawn(self, wanted: Values, key: PRNGKeyArray, classifier: Classifier) -> Points:
        noise_key, choice_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, (len(wanted), sum(self.counts), self.config.size))
        any_one = jax.random.randint(choice_key, (len(wanted),), 0, sum(self.counts))
        chosen = jnp.where((wanted == FREE).all(axis=1), any_one, self._chosen(wanted))
        return self.decoders(noise)[jnp.arange(len(wanted)), chosen]

    def moved(self, x: Points, wanted: Values, classifier: Classifier) -> Points:
        """By the difference of two plug-ins' copies of it, each of which keeps only a few nats."""
        now = jnp.stack([own.argmax(axis=1) for own in classifier(x)], axis=1)
        copies, rows = self.decoders(self._posterior(x).mean), jnp.arange(len(x))
        own = self._chosen(jnp.where(wanted == FREE, FREE, now))
        return x + copies[rows, self._chosen(wanted)] - copies[rows, own]

    def _posterior(self, x: Points) -> DiagonalGaussian:
        copies = jnp.broadcast_to(x[:, None], (len(x), sum(self.counts), x.shape[1]))
        return DiagonalGaussian.halves(self.encoders(copies))

    def _chosen(self, wanted: Values) -> Int[Array, " batch"]:
        """The plug-in of the one value that each row asks for."""
        firsts = np.cumsum(self.counts) - np.array(self.counts)
        return jnp.where(wanted == FREE, 0, wanted + firsts).sum(axis=1)
