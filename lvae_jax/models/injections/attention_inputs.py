"""Addition and fusion (Zhang et al. 2024): the latent changes each layer's Q, or Q, K and V."""

import abc
import dataclasses
import functools
from collections.abc import Mapping
from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.injections.injection import Cue, Injection, Injector
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import Steering, Values

Latent = Float[Array, "batch latent"]


class Mixer(nnx.Module):
    def __call__(self, x: Values, z: Latent) -> Values:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class IntoAttention(Injection):
    """What it `reads` goes into the queries. Both act before heads are split or rotated."""

    key_values: Literal["all", "semantic", "syntax", "none"] = "all"
    """The group that goes into keys and values, through one map."""

    @property
    def latent_groups(self) -> tuple[str, ...]:
        return (self.reads,) if self.key_values == "none" else (self.reads, self.key_values)

    def build(
        self, latent: int, decoder: Architecture, precision: Precision, rngs: nnx.Rngs
    ) -> Injector:
        return self.routed({"all": slice(0, latent)}, decoder, precision, rngs)[0]

    def routed(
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
        return _IntoAttention(tuple(spans), *mixers), groups["all"]

    @abc.abstractmethod
    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Addition(IntoAttention):
    """x + W z. On keys that shifts all of a query's scores alike, unless positions rotate them."""

    kind = "addition"

    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer:
        return _Sum(Dense(latent, width, precision=precision, rngs=rngs, scale=0.1, bias=False))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fusion(IntoAttention):
    """sum_r (A_r [x; 1]) * (B_r [z; 1]), after Liu et al. (2018). It starts as x."""

    kind = "fusion"

    rank: int = bounded(4, least=1, most=64)

    def _mixer(self, latent: int, width: int, precision: Precision, rngs: nnx.Rngs) -> Mixer:
        return _Fused(self.rank, latent, width, precision, rngs)


class _Sum(Mixer):
    def __init__(self, offset: Dense) -> None:
        self.offset = offset

    def __call__(self, x: Values, z: Latent) -> Values:
        return x + self.offset(z)[:, None]


class _Fused(Mixer):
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


class _IntoAttention(Injector):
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
