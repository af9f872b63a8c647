"""What the heads that label words share: their input, and the LSTMs that read it."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.heads.head import Head
from lvae_jax.nn.backbones.lstm import Layer
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.backbones.sources import lstm_architecture
from lvae_jax.nn.backbones.tuning import LstmSize
from lvae_jax.nn.dropout import dropout
from lvae_jax.nn.layers import Dense, standardize
from lvae_jax.nn.precision import Precision
from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.trees import Tree

IGNORED = -1
USUAL_WORDS = 16
"""Losses are sums over a sentence, divided by this, so that every word weighs the same."""

_EPSILON = 1e-5


class Words(NamedTuple):
    """What a frozen backbone made of each word."""

    features: Float[Array | np.ndarray, "batch words features"]
    mask: Bool[Array | np.ndarray, "batch words"]


class Gold(NamedTuple):
    """A sentence of a treebank."""

    tree: Tree
    roles: Roles


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordHead(Head):
    width: int = bounded(256, least=1)
    cells: int = bounded(192, least=1)
    depth: int = bounded(2, least=0)
    dropout: float = bounded(0.2, least=0, most=0.9)

    @abc.abstractmethod
    def targets(self, sentences: Sequence[Gold], length: int, random: np.random.Generator) -> Any:
        """Arrays with a row for each sentence, padded to `length` words."""


class BothWays(nnx.Module):
    """Adds to each state what one LSTM has read before it and another after it."""

    def __init__(self, width: int, cells: int, precision: Precision, rngs: nnx.Rngs) -> None:
        size = lstm_architecture(LstmSize(width=width, cells=cells), 1, "encoder", both_ways=True)
        self.forward, self.backward = Layer(size, precision, rngs), Layer(size, precision, rngs)

    def __call__(
        self, x: Hidden, mask: Bool[Array, "batch seq"], rate: float, key: PRNGKeyArray | None
    ) -> Hidden:
        inputs, start = dropped(normed(x), rate, key), self.forward.empty(len(x))
        before = self.forward(inputs, mask, start)[0]
        return x + before + self.backward(inputs, mask, start, reverse=True)[0]


class Reader(nnx.Module):
    def __init__(
        self, head: WordHead, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        if not encoder.is_fixed:
            raise InputError(f"a {head.kind} head needs encoder.tuning=frozen")
        features = len(encoder.states) * encoder.backbone.architecture.width
        self.rate = head.dropout
        self.entry = Dense(features, head.width, precision=precision, rngs=rngs, scale=0.5)
        self.layers = nnx.List(
            [BothWays(head.width, head.cells, precision, rngs) for _ in range(head.depth)]
        )

    def __call__(self, words: Words, key: PRNGKeyArray | None) -> Hidden:
        first, last, *keys = split(key, 2 + len(self.layers))
        x = self.entry(dropped(jnp.asarray(words.features, jnp.float32), self.rate, first))
        for layer, own in zip(self.layers, keys, strict=True):
            x = layer(x, jnp.asarray(words.mask), self.rate, own)
        return dropped(normed(x), self.rate, last)


def normed(x: Array) -> Array:
    return standardize(x, _EPSILON)


def dropped(x: Array, rate: float, key: PRNGKeyArray | None) -> Array:
    return x if key is None or not rate else dropout(x, rate, key)


def split(key: PRNGKeyArray | None, count: int) -> list[Any]:
    return [None] * count if key is None else list(jax.random.split(key, count))


def summed_nll(
    logits: Float[Array, "batch ... classes"], labels: Int[Array, "batch ..."]
) -> Float[Array, " batch"]:
    """Over each sentence's places, but for those that are `IGNORED`."""
    right = jnp.where(labels[..., None] == jnp.arange(logits.shape[-1]), logits, 0).sum(axis=-1)
    nll = jnp.where(labels == IGNORED, 0, jax.nn.logsumexp(logits, axis=-1) - right)
    return nll.reshape(len(nll), -1).sum(axis=1) / USUAL_WORDS
