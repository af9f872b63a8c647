"""What every sampler provides, and the standardising and the classifier that all of them share."""

import abc
import dataclasses
from collections.abc import Callable, Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.attributes import Values, label_nll
from lvae_jax.nn.distributions.categories import ByVariable, by_variable
from lvae_jax.nn.distributions.flow import Points
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.weights import Fitted

Losses = dict[str, Float[Array, " batch"]]
Classifier = Callable[[Points], ByVariable]


class Generator(nnx.Module):
    """Its points are standardised."""

    def losses(self, x: Points, values: Values, key: PRNGKeyArray) -> Losses:
        raise NotImplementedError

    def drawn(self, wanted: Values, key: PRNGKeyArray, classifier: Classifier) -> Points:
        raise NotImplementedError

    def moved(self, x: Points, wanted: Values, classifier: Classifier) -> Points:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampler(Part, abc.ABC):
    needs_attributes: ClassVar[bool] = True
    composes: ClassVar[bool] = True
    """Whether several attributes can be asked for at once."""
    reads_unlabelled: ClassVar[bool] = True

    noise: float = bounded(0.5, least=0)
    """Added to the classifier's inputs in training, in standard deviations of each dimension."""

    @abc.abstractmethod
    def generator(self, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> Generator: ...


class Sampling(nnx.Module):
    """A generator and a linear classifier, for latents as the autoencoder has them."""

    def __init__(self, config: Sampler, size: int, counts: Sequence[int], rngs: nnx.Rngs) -> None:
        self.noise, self.counts = config.noise, tuple(counts)
        self.moments = Fitted(jnp.zeros((2, size)))
        """The mean and the log-deviation."""
        self.generator = config.generator(size, counts, rngs)
        if counts:
            self.classifier = Dense(size, sum(counts), precision="float32", rngs=rngs, scale=0)

    def losses(self, z: Points, values: Values, key: PRNGKeyArray | None) -> Losses:
        """Without a key the classifier gets no noise, and the generator always the same."""
        noise_key, own_key = jax.random.split(jax.random.key(0) if key is None else key)
        losses = self.generator.losses(x := self._standardised(z), values, own_key)
        if not self.counts:
            return losses
        noise = 0 if key is None else self.noise * jax.random.normal(noise_key, x.shape)
        return losses | {"labels": label_nll(self._logits(x + noise), values)}

    def logits(self, z: Points) -> ByVariable:
        return self._logits(self._standardised(z))

    def drawn(self, wanted: Values, key: PRNGKeyArray) -> Points:
        return self._restored(self.generator.drawn(wanted, key, self._logits))

    def moved(self, z: Points, wanted: Values) -> Points:
        return self._restored(self.generator.moved(self._standardised(z), wanted, self._logits))

    def _logits(self, x: Points) -> ByVariable:
        return by_variable(self.classifier(x), self.counts)

    def _standardised(self, z: Points) -> Points:
        return (z - self.moments[0]) * jnp.exp(-self.moments[1])

    def _restored(self, x: Points) -> Points:
        return x * jnp.exp(self.moments[1]) + self.moments[0]
