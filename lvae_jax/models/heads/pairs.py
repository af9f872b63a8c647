"""Heads that compare sentences (Reimers and Gurevych 2019)."""

import dataclasses
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.heads.head import Head, Losses
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision

Vectors = Float[Array | np.ndarray, "batch embed"]

_EPSILON = 1e-12


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairHead(Head):
    objective: Literal["auto", "classification", "regression", "triplet"] = "auto"
    """`auto` is regression on scores, classification on labels and triplet on triplets."""
    labels: tuple[str, ...] = ()
    """The classes. By default, those of the training data."""
    top_score: float | None = bounded(None, above=0)
    """The score of two sentences that mean the same. By default, the training data's highest."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Siamese(PairHead):
    """Each sentence becomes a vector by itself."""

    kind = "siamese"

    margin: float = bounded(1.0, above=0)
    """How much nearer than the negative a triplet's positive should be, in Euclidean distance."""

    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> "Comparison":
        return Comparison(self, encoder.pooled_width, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Joint(PairHead):
    """The encoder reads both sentences as one text."""

    kind = "joint"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective == "triplet":
            raise InputError("a cross-encoder has no vectors to compare, so no triplet objective")

    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> "Judgement":
        return Judgement(self, encoder.pooled_width, rngs)


class Comparison(nnx.Module):
    def __init__(self, config: Siamese, width: int, rngs: nnx.Rngs) -> None:
        self.config = config
        if config.objective == "classification":
            classes = len(config.labels)
            self.classifier = Dense(3 * width, classes, precision="float32", rngs=rngs, scale=0.1)

    def losses(
        self, encoder: PooledEncoder, group: Tokens, targets: Array, key: PRNGKeyArray | None
    ) -> Losses:
        """A row of `group` holds an example's two or three sentences, one after another."""
        sentences = 3 if self.config.objective == "triplet" else 2
        apart = jax.tree.map(lambda x: x.reshape(len(x) * sentences, -1), group)
        vectors = encoder.pooled(apart).reshape(len(targets), sentences, -1)
        return {self.config.objective: self.loss(vectors, targets)}

    def loss(
        self, vectors: Float[Array, "batch sentences embed"], targets: Array
    ) -> Float[Array, " batch"]:
        u, v = vectors[:, 0], vectors[:, 1]
        if self.config.objective == "regression":
            return jnp.square(cosine(u, v) - targets)
        if self.config.objective == "classification":
            return optax.softmax_cross_entropy_with_integer_labels(self.logits(u, v), targets)
        return jax.nn.relu(_length(u - v) - _length(u - vectors[:, 2]) + self.config.margin)

    def logits(self, u: Vectors, v: Vectors) -> Float[Array, "batch classes"]:
        return self.classifier(jnp.concatenate([u, v, jnp.abs(u - v)], axis=1))


class Judgement(nnx.Module):
    def __init__(self, config: Joint, width: int, rngs: nnx.Rngs) -> None:
        self.config = config
        outputs = len(config.labels) if config.objective == "classification" else 1
        self.output = Dense(width, outputs, precision="float32", rngs=rngs, scale=0.1)

    def losses(
        self, encoder: PooledEncoder, pairs: Tokens, targets: Array, key: PRNGKeyArray | None
    ) -> Losses:
        return {self.config.objective: self.loss(self.output(encoder.pooled(pairs)), targets)}

    def loss(self, logits: Float[Array, "batch outputs"], targets: Array) -> Float[Array, " batch"]:
        if self.config.objective == "regression":
            return optax.sigmoid_binary_cross_entropy(logits[:, 0], targets)
        return optax.softmax_cross_entropy_with_integer_labels(logits, targets)


def cosine(u: Vectors, v: Vectors) -> Float[Array, " batch"]:
    return (u * v).sum(axis=-1) / (_length(u) * _length(v))


def _length(x: Vectors) -> Float[Array, " batch"]:
    """With a finite gradient at zero, which two equal sentences reach."""
    return jnp.sqrt(jnp.square(x).sum(axis=-1) + _EPSILON)
