"""Bottlenecks on the states of tokens: codebooks after the encoder or in a layer, or one vector."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, Settings, bounded
from lvae_jax.data.tokens import TokenValues
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.packing import Packing, pack, unpack
from lvae_jax.nn.precision import Precision, TransposedKernel, matmul
from lvae_jax.nn.quantizing import (
    CodeScorer,
    QuantizationErrors,
    States,
    code_counts,
    codebook_usage,
    straight_through,
)
from lvae_jax.nn.steering import Sublayer
from lvae_jax.nn.weights import DataInitParam, RunningStat, Weights


class BottleneckOutput(NamedTuple):
    context: TokenValues
    gaps: QuantizationErrors
    codes: Any = None


class TokenLatent(nnx.Module):
    """Passes the states through unchanged, and is the base of the real bottlenecks.

    In all of them, the decoder's context depends on the states only through the latent.
    """

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        """The training pass, which may add noise and has straight-through gradients."""
        none = jnp.zeros(len(states.mask))
        return BottleneckOutput(states, QuantizationErrors(none, none))

    def latent(self, states: TokenValues) -> TokenValues:
        return states

    def context(self, latent: TokenValues) -> TokenValues:
        return latent

    def to_vector(self, latent: TokenValues, length: int) -> Any:
        """The latent as users get it: if it can be, one array for up to `length` tokens."""
        return latent

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        raise InputError("z: this model has no vector; pass what functional.encode gave")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TokenBottleneck(Part):
    """What lies between an encoder's states and the decoder that attends to them."""

    kind = "none"

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> TokenLatent:
        return TokenLatent()


_ENCODER_SIZED = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vector(TokenBottleneck):
    """One plain vector between T5's encoder and its decoder (Zhang et al. 2023)."""

    kind = "vector"

    size: int = bounded(512, least=1, most=65_536)
    states: int = bounded(16, least=1, most=512)
    """How many states the vector is expanded into."""

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> TokenLatent:
        return _VectorLatent(self, width, precision, rngs)


class _VectorLatent(TokenLatent):
    def __init__(self, config: Vector, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.states = config.states
        self.fold = Dense(width, config.size, precision="float32", rngs=rngs)
        self.unfold = dense(config.size, config.states * width)
        self.up, self.down = dense(width, 4 * width), dense(4 * width, width, scale=0)

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        context = self.context(self.latent(states))
        both = min(self.states, states.mask.shape[1])
        compared = (x[:, :both] for x in (states.values, context.values, states.mask))
        return BottleneckOutput(context, QuantizationErrors.between(*compared))

    def latent(self, states: TokenValues) -> TokenValues:
        total = jnp.where(states.mask[..., None], states.values, 0).sum(axis=1, keepdims=True)
        z = jnp.tanh(self.fold(unit_rms(total, 1e-6)))
        return TokenValues(z, jnp.ones((len(z), 1), bool))

    def to_vector(self, latent: TokenValues, length: int) -> Float[Array, "batch latent"]:
        return latent.values[:, 0]

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        return self.context(TokenValues(z[:, None], jnp.ones((len(z), 1), bool)))

    def context(self, latent: TokenValues) -> TokenValues:
        x = self.unfold(latent.values[:, 0]).reshape(len(latent.values), self.states, -1)
        x += self.down(jax.nn.relu(self.up(unit_rms(x, 1e-6))))
        return TokenValues(_ENCODER_SIZED * x, jnp.ones(x.shape[:2], bool))


MOST_REVIVED = 64
_SMOOTHING = 1e-5

Vectors = Float[Array, "codes embed"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Codebook(TokenBottleneck):
    """One code a token: the nearest of a codebook that follows its tokens' moving average."""

    kind = "ema"

    size: int = bounded(10_000, least=2, most=1 << 20)
    decay: float = bounded(0.99, least=0, most=1)
    """The factor on the running counts and sums at each step."""
    dead_below: float = bounded(1e-3, least=0, most=1)
    """A code whose running count is lower moves to a badly served token; 0 moves none."""
    neighbours: int = bounded(2, least=0, most=16)
    """The decoder sees each code with a learned map of this many on either side."""
    lockstep: float = bounded(3.0, least=0)
    """In an autoencoder, cross-attention loses this much for each place that a code is away."""

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> "Quantizer":
        return _EmaQuantizer(self, width, precision, rngs)


class CodeAssignments(NamedTuple):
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
    def scorer(self) -> CodeScorer:
        return CodeScorer.of_nearness(self.vectors)

    def initial_weights(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        """The first weights, with a code at each of these states."""
        raise NotImplementedError

    def _quantize(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        """The codes, their vectors, and the same with the gradient that training should have."""
        raise NotImplementedError

    def _updated_weights(
        self, states: Array, codes: Array, places: Array, newcomers: Array
    ) -> Weights:
        """New values of all weights but the counts. An index past the last code is ignored."""
        raise NotImplementedError

    def __call__(self, states: TokenValues, key: PRNGKeyArray) -> BottleneckOutput:
        packing = Packing.of(states.mask, states.packed_length)
        drawn = self._quantize(pack(states.values, packing), key)
        codes, vectors, passed = (unpack(x, packing) for x in drawn)
        errors = jnp.square(states.values - vectors).sum(axis=-1)
        return BottleneckOutput(
            self._with_neighbours(states._replace(values=passed)),
            QuantizationErrors.between(states.values, vectors, states.mask),
            CodeAssignments(states.values, codes, errors, states.mask),
        )

    def latent(self, states: TokenValues) -> TokenValues:
        return states._replace(values=self.scorer(states.values).argmax(axis=-1))

    def context(self, latent: TokenValues) -> TokenValues:
        return self._with_neighbours(latent._replace(values=self.vectors[latent.values]))

    def to_vector(self, latent: TokenValues, length: int) -> Float[Array, "batch latent"]:
        """The codes' vectors end to end, and then zeros."""
        vectors = jnp.where(latent.mask[..., None], self.vectors[latent.values], 0)
        spare = (0, 0), (0, length - vectors.shape[1]), (0, 0)
        return jnp.pad(vectors, spare).reshape(len(vectors), -1)

    def context_of_vector(self, z: Float[Array, "batch latent"]) -> TokenValues:
        """Each vector becomes its nearest code, with a straight-through gradient."""
        x = z.reshape(len(z), -1, self.width)
        codes = CodeScorer.of_nearness(self.vectors)(x).argmax(axis=-1)
        vectors = straight_through(self.vectors[codes], x)
        return self._with_neighbours(TokenValues(vectors, (x != 0).any(axis=-1)))

    def after_step(self, batch: CodeAssignments) -> tuple[Weights, dict[str, Array]]:
        size, decay, real = self.config.size, self.config.decay, batch.mask.ravel()
        states = jnp.where(real[:, None], batch.states.reshape(len(real), -1), 0)
        used = code_counts(batch.codes, batch.mask, size)
        counts = decay * self.counts[...] + (1 - decay) * used
        most = min(MOST_REVIVED, len(real), size)
        errors, worst = jax.lax.top_k(jnp.where(real, batch.errors.ravel(), 0), most)
        [dead] = jnp.nonzero(counts < self.config.dead_below, size=most, fill_value=size)
        places = jnp.where(errors > 0, dead, size)
        codes = jnp.where(real, batch.codes.ravel(), size)
        weights = self._updated_weights(states, codes, places, states[worst])
        weights["counts"] = counts.at[places].set(1, mode="drop")
        return weights, {**codebook_usage(used), "codes_revived": (places < size).sum()}

    def _with_neighbours(self, vectors: TokenValues) -> TokenValues:
        x, reach = jnp.where(vectors.mask[..., None], vectors.values, 0), self.config.neighbours
        if reach:
            wide, length = jnp.pad(x, ((0, 0), (reach, reach), (0, 0))), x.shape[1]
            around = [wide[:, n : n + length] for n in range(2 * reach + 1) if n != reach]
            packing = Packing.of(vectors.mask, vectors.packed_length)
            x += unpack(self.order(pack(jnp.concatenate(around, axis=-1), packing)), packing)
        return vectors._replace(values=x)


class _EmaQuantizer(Quantizer):
    """A code is its running sum over its running count, so the three cannot disagree."""

    def __init__(self, config: Codebook, width: int, precision: Precision, rngs: nnx.Rngs) -> None:
        super().__init__(config, width, precision, rngs)
        self.sums = RunningStat(jnp.zeros((config.size, width)))

    @property
    def vectors(self) -> Vectors:
        counts, total = self.counts[...], self.counts[...].sum()
        smoothed = (counts + _SMOOTHING) / (total + len(counts) * _SMOOTHING) * total
        return jax.lax.stop_gradient(self.sums[...] / smoothed[:, None])

    def initial_weights(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        return {"sums": states}

    def _quantize(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        codes = self.scorer(x).argmax(axis=-1)
        return codes, self.vectors[codes], straight_through(self.vectors[codes], x)

    def _updated_weights(
        self, states: Array, codes: Array, places: Array, newcomers: Array
    ) -> Weights:
        decay = self.config.decay
        sums = (decay * self.sums[...]).at[codes].add((1 - decay) * states, mode="drop")
        return {"sums": sums.at[places].set(newcomers, mode="drop")}


_FIRST_LEAD = 100.0  # in nats, of a state's own code over a typical other one


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gumbel(Codebook):
    """One code a token, drawn by the Gumbel trick (Jang et al. 2017) and learned by gradient."""

    kind = "gumbel"

    temperature: float = bounded(0.9, above=0)

    def build(self, width: int, precision: Precision, rngs: nnx.Rngs) -> Quantizer:
        return _GumbelQuantizer(self, width, precision, rngs)


class _GumbelQuantizer(Quantizer):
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
    def scorer(self) -> CodeScorer:
        return CodeScorer(self.keys[...], self.bias[...])

    def initial_weights(self, states: Float[np.ndarray, "codes embed"]) -> dict[str, np.ndarray]:
        bias = -np.square(states).sum(axis=1) / 2
        gain = np.array(_FIRST_LEAD / max(states.var(axis=0).sum(), 1e-6), np.float32)
        return {"codes": states, "keys": states.copy(), "bias": bias, "gain": gain}

    def _quantize(self, x: States, key: PRNGKeyArray) -> tuple[Array, States, States]:
        logits = jax.lax.stop_gradient(self.gain[...]) * self.scorer(x)
        noisy = logits + jax.random.gumbel(key, logits.shape)
        codes, shares = noisy.argmax(axis=-1), jax.nn.softmax(noisy / self.config.temperature)
        soft = matmul(shares, jax.lax.stop_gradient(self.vectors), "float32")
        return codes, self.vectors[codes], straight_through(self.vectors[codes], soft)

    def _updated_weights(
        self, states: Array, codes: Array, places: Array, newcomers: Array
    ) -> Weights:
        new = {"codes": newcomers, **CodeScorer.of_nearness(newcomers)._asdict()}
        return {n: getattr(self, n)[...].at[places].set(x, mode="drop") for n, x in new.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LayerCodebooks(Settings):
    """Codebook features (Tamkin et al. 2023): a sublayer's output becomes a sum of a few codes."""

    size: int = bounded(2048, least=2, most=1 << 20)
    active: int = bounded(8, least=1, most=1024)
    """Codes that are summed for each token, in each codebook."""
    layers: tuple[int, ...] = ()
    """Counted from 0; none means every layer."""
    sublayers: tuple[Sublayer, ...] = ("mlp",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.active > self.size:
            raise InputError(f"codebooks.active ({self.active}) is more than codebooks.size")
        if not self.sublayers:
            raise InputError("codebooks.sublayers needs attention, mlp or both")

    def sites(self, layers: int) -> list[str]:
        """The names of the codebooks in a decoder of this many layers."""
        if any(not 0 <= layer < layers for layer in self.layers):
            raise InputError(f"codebooks.layers must be from 0 to {layers - 1}")
        return [
            site_name(layer, sublayer)
            for layer in sorted(set(self.layers)) or range(layers)
            for sublayer in sorted(set(self.sublayers))
        ]


def site_name(layer: int, sublayer: Sublayer) -> str:
    return f"{sublayer}{layer}"


class SummedCodes(nnx.Module):
    def __init__(self, config: LayerCodebooks, width: int) -> None:
        self.active, self.codes = config.active, DataInitParam(jnp.zeros((config.size, width)))

    def top_codes(self, x: States) -> Int[Array, "batch seq active"]:
        """The codes with the highest cosine to each state, highest first."""
        directions = TransposedKernel(unit_rms(self.codes[...], 1e-12))
        return jax.lax.top_k(matmul(x, directions, "float32"), self.active)[1]

    def sum_codes(self, codes: Int[Array, "batch seq active"]) -> States:
        return self.codes[...][codes].sum(axis=-2)
