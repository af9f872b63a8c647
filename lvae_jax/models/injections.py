"""Injections: the ways in which a latent steers the decoder."""

import abc
import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.settings import Part, bounded
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.layers import Dense, SentenceDense, dropout
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import LAST_TOKEN, Steering, Values


class Cue(NamedTuple):
    """The input of an `Injector`.

    Args:
        z: The latent, or the group of it that the injection reads.
        said: At each position, the sum of the decoder's embeddings of the tokens up to it.
        dropout_key: A random key during training, and None otherwise.
        remaining: At each position, the latent minus the contribution of the tokens so far. It is
            set only for an `ordered`, `semantic` or `role_groups` latent with the `remainder`
            injection.

    Example:
        ```python
        offset = self.dense(cue.z)[:, None] - cue.said
        ```
    """

    z: Float[Array, "batch latent"]
    said: Float[Array, "batch seq embed"]
    """At each position, the sum of the decoder's embeddings of the tokens up to it."""
    dropout_key: PRNGKeyArray | None = None
    """Given in training only."""
    remaining: Float[Array, "batch seq latent"] | None = None
    """If the latent holds a code of the tokens, what is left of it at each position."""


class Injector(nnx.Module):
    """The module of an `Injection`: it turns a `Cue` into `Steering`.

    Example:
        ```python
        class AddToInput(Injector):
            def __init__(self, latent, decoder, rngs):
                self.offset = nnx.Linear(latent, decoder.width, rngs=rngs)

            def __call__(self, cue):
                return Steering(offsets=(self.offset(cue.z)[:, None],))
        ```
    """

    def __call__(self, cue: Cue) -> Steering:
        """Computes the steering, once under teacher forcing and once per token when decoding.

        Args:
            cue: The latent, and what has been decoded so far.

        Returns:
            What to add to the decoder. The results of all the injections are merged.

        Example:
            ```python
            steering = injector(Cue(z, said))
            ```
        """
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Injection(Part, abc.ABC):
    """The settings of one way to feed the latent into the decoder.

    A subclass sets `kind` and defines `build`.

    Args:
        reads: The group of the latent that this injection receives.

    Example:
        ```python
        @dataclasses.dataclass(frozen=True, kw_only=True)
        class Input(Injection):
            kind = "input"

            def build(self, latent, decoder, precision, rngs):
                return AddToInput(latent, decoder, rngs)
        ```
    """

    reads: Literal["all", "semantic", "syntax"] = "all"
    """The group of the latent that it is given."""

    @property
    def latent_groups(self) -> tuple[str, ...]:
        return (self.reads,)

    def build_routed(
        self,
        groups: Mapping[str, slice],
        decoder: Architecture,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> tuple[Injector, slice]:
        """Builds the injector, and returns it with the latent's columns that it reads."""
        span = groups[self.reads]
        return self.build(span.stop - span.start, decoder, precision, rngs), span

    @abc.abstractmethod
    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        """Builds the module that contains the weights.

        Args:
            latent: The number of dimensions of `Cue.z`.
            decoder: The decoder's sizes, such as `width`, `layers`, `memory_heads` and
                `head_width`.
            precision: `float32` or `bfloat16`, for matrix products.
            rngs: The random streams for the initial weights.

        Returns:
            An `Injector`.

        Example:
            ```python
            injector = injection.build(128, decoder, "float32", nnx.Rngs(0))
            ```
        """


@dataclasses.dataclass(frozen=True, kw_only=True)
class Memory(Injection):
    """The latent becomes key and value slots in every layer (Li et al. 2020).

    Slots enter attention as they are, with no norm, projection or position.
    """

    kind = "memory"

    slots: int = bounded(1, least=1)
    tied: bool = False
    """One vector is both key and value, as in Optimus."""
    bias: bool = True
    hidden: int = bounded(0, least=0)
    """The width of a hidden layer between the latent and the slots; 0 for none."""
    dropout: float = bounded(0.0, least=0, most=0.99)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return MemoryInjector(self, latent, decoder, precision, rngs)


class MemoryInjector(Injector):
    def __init__(
        self,
        config: Memory,
        latent: int,
        decoder: Architecture,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> None:
        self.dropout = config.dropout
        vectors = 1 if config.tied else 2
        self.shape = (vectors, decoder.memory_heads, config.slots, decoder.head_width)
        dense = functools.partial(SentenceDense, precision=precision, rngs=rngs, bias=config.bias)
        self.hidden = dense(latent, config.hidden) if config.hidden else None
        inputs, outputs = config.hidden or latent, math.prod(self.shape)
        self.layers = nnx.List([dense(inputs, outputs, scale=0.1) for _ in range(decoder.layers)])

    def __call__(self, cue: Cue) -> Steering:
        memory, z = [], cue.z if self.hidden is None else jax.nn.gelu(self.hidden(cue.z))
        for index, layer in enumerate(self.layers):
            flat = layer(z)
            if self.dropout and cue.dropout_key is not None:
                flat = dropout(flat, self.dropout, jax.random.fold_in(cue.dropout_key, index))
            slots = [x.reshape(-1, *self.shape[1:]) for x in jnp.split(flat, self.shape[0], axis=1)]
            memory.append(KeyValues(slots[0], slots[-1]))
        return Steering(memory=tuple(memory))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Window(Memory):
    """Memory under an attention mask that reproduces the LangVAE package's decoding loop.

    That loop writes each step's slot over an entry of its cache. So the first token sees slot 0,
    and token i sees slots 1 to i, the token before it and itself.
    """

    kind = "window"

    slots: int = bounded(33, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _WindowInjector(self, latent, decoder, precision, rngs)


class _WindowInjector(MemoryInjector):
    def __call__(self, cue: Cue) -> Steering:
        steering = super().__call__(cue)
        spans = ((0, 0), *((slot, LAST_TOKEN) for slot in range(1, steering.slots)))
        return steering._replace(spans=spans, lookback=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class EmbeddingInjection(Injection):
    """The latent is added to the input at every position (Li et al. 2020)."""

    kind = "embedding"

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _EmbeddingInjector(
            Dense(latent, decoder.width, precision=precision, rngs=rngs, scale=0.01, bias=False)
        )


class _EmbeddingInjector(Injector):
    def __init__(self, offset: Dense) -> None:
        self.offset = offset

    def __call__(self, cue: Cue) -> Steering:
        return Steering(offsets=(self.offset(cue.z)[:, None],))


_ENCODER_SIZED = 0.2  # about the deviation of T5's last encoder states


@dataclasses.dataclass(frozen=True, kw_only=True)
class Cross(Injection):
    """The latent becomes states in the place of an encoder's, for T5 or BART."""

    kind = "cross"

    states: int = bounded(8, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        outputs = self.states * decoder.width
        dense = Dense(latent, outputs, precision=precision, rngs=rngs, scale=_ENCODER_SIZED)
        return _CrossInjector(dense, self.states)


class _CrossInjector(Injector):
    def __init__(self, states: Dense, count: int) -> None:
        self.states, self.count = states, count

    def __call__(self, cue: Cue) -> Steering:
        return Steering(context=self.states(cue.z).reshape(len(cue.z), self.count, -1))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Readout(Injection):
    """The latent enters only after the last layer.

    The last state h gains A z, which shifts all logits alike at every position (Fang et al. 2021),
    or with a `hidden` layer A tanh(B h + C z) (Wang and Wan 2019).
    """

    kind = "readout"

    hidden: int = bounded(0, least=0, most=65_536)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _ReadoutInjector(self.hidden, latent, decoder.width, precision, rngs)


class _ReadoutInjector(Injector):
    def __init__(
        self, hidden: int, latent: int, width: int, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        self.out, self.mixes = dense(hidden or latent, width, scale=0.01), bool(hidden)
        if hidden:
            self.state, self.latent = dense(width, hidden, bias=True), dense(latent, hidden)

    def __call__(self, cue: Cue) -> Steering:
        def readout(state: Hidden) -> Hidden:
            z = cue.z[:, None]
            return self.out(jnp.tanh(self.state(state) + self.latent(z)) if self.mixes else z)

        return Steering(readouts=(readout,))


# Embeddings are far smaller than the states of later layers, and logits are quick to overshoot.
_EMBEDDING_GAIN, _READOUT_GAIN = 0.1, 0.5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Remainder(Injection):
    """The decoder is given, at each position, the part of the latent that it has yet to write.

    A pooled sentence vector is close to a sum over words, so taking out the words so far leaves the
    others clearer, and leaves nothing that would make the decoder repeat itself.

    The remainder is r = z - A s, where s is the sum of the embeddings so far. Each layer's input
    gains B_l r, and the last state h gains C r + D (gelu(E h + F r) * G r), a gate that picks the
    part of r that comes next.
    """

    kind = "remainder"

    gates: int = bounded(512, least=1)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return RemainderInjector(self.gates, latent, decoder, precision, rngs)


class GatedInjector(Injector):
    """The maps B to G of `Remainder`, for a remainder that the latent space computes itself."""

    def __init__(
        self, gates: int, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        width = decoder.width
        self.layers = nnx.List([dense(latent, width, scale=0.01) for _ in range(decoder.layers)])
        self.direct = dense(latent, width, scale=0.01)
        self.gate_from_state = dense(width, gates, bias=True)
        self.gate_from_remainder = dense(latent, gates)
        self.gated = dense(latent, gates)
        self.gated_out = dense(gates, width, scale=0.01)

    def __call__(self, cue: Cue) -> Steering:
        assert cue.remaining is not None
        return self.steering(cue.remaining)

    def steering(self, remainder: Float[Array, "batch seq latent"]) -> Steering:
        first, *later = (layer(remainder) for layer in self.layers)

        def readout(state: Float[Array, "batch seq embed"]) -> Float[Array, "batch seq embed"]:
            gate = jax.nn.gelu(self.gate_from_state(state) + self.gate_from_remainder(remainder))
            chosen = self.gated_out(gate * self.gated(remainder))
            return _READOUT_GAIN * (self.direct(remainder) + chosen)

        return Steering(offsets=(_EMBEDDING_GAIN * first, *later), readouts=(readout,))


class RemainderInjector(GatedInjector):
    def __init__(
        self, gates: int, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        self.said = Dense(
            decoder.width, latent, precision=precision, rngs=rngs, bias=False, scale=0.01
        )
        super().__init__(gates, latent, decoder, precision, rngs)

    def __call__(self, cue: Cue) -> Steering:
        z = cue.z[:, None] if cue.remaining is None else cue.remaining
        return self.steering(z - self.said(cue.said))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProductInjection(Injection):
    """Each layer's values are multiplied by a map of its latent (Hu et al. 2022).

    v becomes (v + U v + a) * (1 + V z_l + b), which starts close to v. z_l is layer l's share of
    the latent, or the whole latent if that does not divide evenly.
    """

    kind = "product"

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return _ProductInjector(latent, decoder, precision, rngs)


class _ProductInjector(Injector):
    def __init__(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        width, layers = decoder.memory_heads * decoder.head_width, range(decoder.layers)
        self.shares = 1 if latent % decoder.layers else decoder.layers
        self.values = nnx.List([dense(width, width, scale=0.0) for _ in layers])
        self.factors = nnx.List([dense(latent // self.shares, width, scale=0.1) for _ in layers])

    def __call__(self, cue: Cue) -> Steering:
        shares = jnp.split(cue.z, self.shares, axis=1)

        def multiply(layer: int, values: Values) -> Values:
            factor = 1 + self.factors[layer](shares[layer % self.shares])
            return (values + self.values[layer](values)) * factor[:, None]

        return Steering(value_maps=(multiply,))


Latent = Float[Array, "batch latent"]


class Mixer(nnx.Module):
    def __call__(self, x: Values, z: Latent) -> Values:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class AttentionInjection(Injection):
    """The latent changes each layer's queries, and its keys and values (Zhang et al. 2024).

    The group that it `reads` goes into the queries. All act before heads are split or rotated.
    """

    key_values: Literal["all", "semantic", "syntax", "none"] = "all"
    """The group that goes into keys and values, through one map."""

    @property
    def latent_groups(self) -> tuple[str, ...]:
        return (self.reads,) if self.key_values == "none" else (self.reads, self.key_values)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return self.build_routed({"all": slice(0, latent)}, decoder, precision, rngs)[0]

    def build_routed(
        self,
        groups: Mapping[str, slice],
        decoder: Architecture,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> tuple[Injector, slice]:
        spans = [(groups[name].start, groups[name].stop) for name in self.latent_groups]
        widths = (x * decoder.head_width for x in (decoder.heads, decoder.memory_heads))
        mixers = [
            [self._mixer(stop - start, width, precision, rngs) for _ in range(decoder.layers)]
            for (start, stop), width in zip(spans, widths, strict=False)
        ]
        return _AttentionInjector(tuple(spans), *mixers), groups["all"]

    @abc.abstractmethod
    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Addition(AttentionInjection):
    """x + W z. On keys that shifts all of a query's scores alike, unless positions rotate them."""

    kind = "addition"

    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer:
        return _AdditionMixer(
            Dense(latent, width, precision=precision, rngs=rngs, scale=0.1, bias=False)
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fusion(AttentionInjection):
    """sum_r (A_r [x; 1]) * (B_r [z; 1]), after Liu et al. (2018). It starts as x."""

    kind = "fusion"

    rank: int = bounded(4, least=1, most=64)

    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer:
        return _FusionMixer(self.rank, latent, width, precision, rngs)


class _AdditionMixer(Mixer):
    def __init__(self, offset: Dense) -> None:
        self.offset = offset

    def __call__(self, x: Values, z: Latent) -> Values:
        return x + self.offset(z)[:, None]


class _FusionMixer(Mixer):
    def __init__(
        self, rank: int, latent: int, width: int, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.of_x, self.of_z = (
            dense(width, rank * width, scale=0.1),
            dense(latent, rank * width, scale=0),
        )
        self.of_x.kernel[...] *= jnp.arange(rank * width) >= width

    def __call__(self, x: Values, z: Latent) -> Values:
        left, right = self.of_x(x), self.of_z(z)[:, None]
        products = (left * right).reshape(*x.shape[:2], -1, width := x.shape[2]).sum(axis=2)
        # The first pair is held as its difference from the identity and from 1.
        return x * (1 + right[..., :width]) + left[..., :width] + products


class _AttentionInjector(Injector):
    def __init__(
        self,
        spans: tuple[tuple[int, int], ...],
        queries: list[Mixer],
        key_values: list[Mixer] | None = None,
    ) -> None:
        self.spans, self.queries, self.key_values = (
            spans,
            nnx.List(queries),
            nnx.List(key_values or []),
        )

    def __call__(self, cue: Cue) -> Steering:
        first, last = (cue.z[:, slice(*self.spans[n])] for n in (0, -1))
        shared = (lambda layer, x: self.key_values[layer](x, last),) * (len(self.spans) - 1)
        return Steering(
            query_maps=(lambda layer, x: self.queries[layer](x, first),),
            key_maps=shared,
            value_maps=shared,
        )
