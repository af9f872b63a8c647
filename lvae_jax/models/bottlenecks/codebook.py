"""One code a token: the nearest of a codebook that follows its tokens' moving average."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import TokenValues
from lvae_jax.models.bottlenecks.passage import BottleneckOutput, TokenBottleneck, TokenLatent
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.packing import Packing, packed, padded
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.quantizing import Gaps, Scorer, States, code_counts, straight_through, usage
from lvae_jax.nn.weights import RunningStat, Weights

MOST_REVIVED = 64
_SMOOTHING = 1e-5

Vectors = Float[Array, "codes embed"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Codebook(TokenBottleneck):
    kind = "ema"

    size: int = bounded(10_000, least=2, most=1 << 20)
    decay: float = bounded(0.99, least=0, most=1)
    """Of the running counts and sums, a step."""
    dead_below: float = bounded(1e-3, least=0, most=1)
    """A code whose running count is lower moves to a badly served token; 0 moves none."""
    neighbours: int = bounded(2, least=0, most=16)
    """The decoder sees each code with a learned map of this many on either side."""
    lockstep: float = bounded(3.0, least=0)
    """In an autoencoder, cross-attention loses this much for each place that a code is away."""

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> "Quantizer":
        return _Averaging(self, width, precision, rngs)


class Assigned(NamedTuple):
    """All that a codebook learns from a batch."""

    states: States
    codes: Int[Array, "batch seq"]
    errors: Float[Array, "batch seq"]
    mask: Bool[Array, "batch seq"]


class Quantizer(TokenLatent):
    def __init__(self, config: Codebook, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        self.config, self.width = config, width
        self.counts = RunningStat(jnp.ones(config.size))
        # Cross-attention has no positions, and a code keeps too little of its context for order.
        if around := 2 * config.neighbours * width:
            self.order = Dense(around, width, precision=precision, rngs=rngs, scale=0, bias=False)

    @property
    def vectors(self) -> Vectors:
        raise NotImplementedError

    @property
    def scorer(self) -> Scorer:
        return Scorer.of_nearness(self.vectors)

    def started(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        """The first weights, with a code at each of these states."""
        raise NotImplementedError

    def _drawn(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        """The codes, their vectors, and the same with the gradient that training should have."""
        raise NotImplementedError

    def _followed(self, states: Array, codes: Array, places: Array, newcomers: Array) -> Weights:
        """All but the counts. An index past the codebook's end stands for nothing."""
        raise NotImplementedError

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        packing = Packing.of(states.mask, states.room)
        drawn = self._drawn(packed(states.values, packing), key)
        codes, vectors, passed = (padded(x, packing) for x in drawn)
        errors = jnp.square(states.values - vectors).sum(axis=-1)
        return BottleneckOutput(
            self._ordered(states._replace(values=passed)),
            Gaps.between(states.values, vectors, states.mask),
            Assigned(states.values, codes, errors, states.mask),
        )

    def latent(self, states: TokenValues) -> TokenValues:
        return states._replace(values=self.scorer(states.values).argmax(axis=-1))

    def context(self, latent: TokenValues) -> TokenValues:
        return self._ordered(latent._replace(values=self.vectors[latent.values]))

    def to_vector(self, latent: TokenValues, length: int) -> Float[Array, "batch latent"]:
        """The codes' vectors end to end, and then zeros."""
        vectors = jnp.where(latent.mask[..., None], self.vectors[latent.values], 0)
        spare = (0, 0), (0, length - vectors.shape[1]), (0, 0)
        return jnp.pad(vectors, spare).reshape(len(vectors), -1)

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        """Each vector becomes its nearest code, with a straight-through gradient."""
        x = z.reshape(len(z), -1, self.width)
        codes = Scorer.of_nearness(self.vectors)(x).argmax(axis=-1)
        vectors = straight_through(self.vectors[codes], x)
        return self._ordered(TokenValues(vectors, (x != 0).any(axis=-1)))

    def after_step(self, batch: Assigned) -> tuple[Weights, dict[str, Array]]:
        size, decay, real = self.config.size, self.config.decay, batch.mask.ravel()
        states = jnp.where(real[:, None], batch.states.reshape(len(real), -1), 0)
        used = code_counts(batch.codes, batch.mask, size)
        counts = decay * self.counts[...] + (1 - decay) * used
        most = min(MOST_REVIVED, len(real), size)
        errors, worst = jax.lax.top_k(jnp.where(real, batch.errors.ravel(), 0), most)
        [dead] = jnp.nonzero(counts < self.config.dead_below, size=most, fill_value=size)
        places = jnp.where(errors > 0, dead, size)
        codes = jnp.where(real, batch.codes.ravel(), size)
        weights = self._followed(states, codes, places, states[worst])
        weights["counts"] = counts.at[places].set(1, mode="drop")
        return weights, {**usage(used), "codes_revived": (places < size).sum()}

    def _ordered(self, vectors: TokenValues) -> TokenValues:
        x, reach = jnp.where(vectors.mask[..., None], vectors.values, 0), self.config.neighbours
        if reach:
            wide, length = jnp.pad(x, ((0, 0), (reach, reach), (0, 0))), x.shape[1]
            around = [wide[:, n : n + length] for n in range(2 * reach + 1) if n != reach]
            packing = Packing.of(vectors.mask, vectors.room)
            x += padded(self.order(packed(jnp.concatenate(around, axis=-1), packing)), packing)
        return vectors._replace(values=x)


class _Averaging(Quantizer):
    """A code is its running sum over its running count, so the three cannot disagree."""

    def __init__(self, config: Codebook, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        super().__init__(config, width, precision, rngs)
        self.sums = RunningStat(jnp.zeros((config.size, width)))

    @property
    def vectors(self) -> Vectors:
        counts, total = self.counts[...], self.counts[...].sum()
        smoothed = (counts + _SMOOTHING) / (total + len(counts) * _SMOOTHING) * total
        return jax.lax.stop_gradient(self.sums[...] / smoothed[:, None])

    def started(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        return {"sums": states}

    def _drawn(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        codes = self.scorer(x).argmax(axis=-1)
        return codes, self.vectors[codes], straight_through(self.vectors[codes], x)

    def _followed(self, states: Array, codes: Array, places: Array, newcomers: Array) -> Weights:
        decay = self.config.decay
        sums = (decay * self.sums[...]).at[codes].add((1 - decay) * states, mode="drop")
        return {"sums": sums.at[places].set(newcomers, mode="drop")}
