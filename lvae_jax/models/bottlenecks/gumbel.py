"""One code a token, drawn by the Gumbel trick (Jang et al. 2017) and learned by gradient."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.models.bottlenecks.codebook import Codebook, Quantizer, Vectors
from lvae_jax.nn.precision import Precision, matmul
from lvae_jax.nn.quantizing import Scorer, States, straight_through
from lvae_jax.nn.weights import DataInitParam, RunningStat, Weights

_FIRST_LEAD = 100.0  # in nats, of a state's own code over a typical other one


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gumbel(Codebook):
    kind = "gumbel"

    temperature: float = bounded(0.9, above=0)

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> Quantizer:
        return _Drawing(self, width, precision, rngs)


class _Drawing(Quantizer):
    """Its logits start as the nearness to each code, so that it starts as the other codebook."""

    config: Gumbel

    def __init__(self, config: Gumbel, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        super().__init__(config, width, precision, rngs)
        self.codes, self.keys = (DataInitParam(jnp.zeros((config.size, width))) for _ in range(2))
        self.bias, self.gain = DataInitParam(jnp.zeros(config.size)), RunningStat(jnp.ones(()))

    @property
    def vectors(self) -> Vectors:
        return self.codes[...]

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.keys[...], self.bias[...])

    def started(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        bias = -np.square(states).sum(axis=1) / 2
        gain = np.array(_FIRST_LEAD / max(states.var(axis=0).sum(), 1e-6), np.float32)
        return {"codes": states, "keys": states.copy(), "bias": bias, "gain": gain}

    def _drawn(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        logits = jax.lax.stop_gradient(self.gain[...]) * self.scorer(x)
        noisy = logits + jax.random.gumbel(key, logits.shape)
        codes, shares = noisy.argmax(axis=-1), jax.nn.softmax(noisy / self.config.temperature)
        soft = matmul(shares, jax.lax.stop_gradient(self.vectors), "float32")
        return codes, self.vectors[codes], straight_through(self.vectors[codes], soft)

    def _followed(self, states: Array, codes: Array, places: Array, newcomers: Array) -> Weights:
        new = {"codes": newcomers, **Scorer.of_nearness(newcomers)._asdict()}
        return {n: getattr(self, n)[...].at[places].set(x, mode="drop") for n, x in new.items()}
