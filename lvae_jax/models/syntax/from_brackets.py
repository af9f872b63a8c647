"""Encoders that read the tree as a sequence of labels and closing brackets."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.data.trees import PADDING, Trees
from lvae_jax.models.encoders.pooling import pool
from lvae_jax.models.syntax.group import (
    Features,
    Losses,
    SyntaxEncoder,
    SyntaxGroup,
    SyntaxInputs,
    SyntaxSizes,
)
from lvae_jax.models.syntax.recurrent import TreeDecoder, lstm_layer
from lvae_jax.nn.layers import Embedding, standardize
from lvae_jax.nn.steering import Steering


@dataclasses.dataclass(frozen=True, kw_only=True)
class SiameseSyntax(SyntaxGroup):
    """The sentence's own backbone reads the brackets, through new embeddings."""

    kind = "siamese"
    reads_trees: ClassVar[bool] = True

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        if 2 * self.max_nodes > (positions := sizes.encoder.positions):
            raise InputError(
                f"syntax.max_nodes must be at most {positions // 2}: the encoder has {positions} "
                "positions, and a node can take two"
            )
        return _Siamese(self.label_count, sizes.encoder.width, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Brackets(SyntaxGroup):
    """An LSTM autoencoder of the brackets (Zhang et al. 2019)."""

    kind = "brackets"
    reads_trees: ClassVar[bool] = True
    learns_trees: ClassVar[bool] = True

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        return _Brackets(self, rngs)


class _Siamese(SyntaxEncoder):
    def __init__(self, labels: int, width: int, rngs: nnx.Rngs) -> None:
        self.width, self.labels = width, Embedding.new(labels, width, scale=1.0, rngs=rngs)

    def __call__(self, given: SyntaxInputs) -> Features:
        assert given.trees is not None
        mask = (ids := jnp.asarray(given.trees.brackets)) != PADDING
        steering = Steering(offsets=(self.labels(ids),))
        last = given.backbone(jnp.zeros_like(ids), mask, steering, both_ways=True)[-1]
        return pool("mean", standardize(last, 1e-5), mask)


class _Brackets(SyntaxEncoder):
    def __init__(self, config: Brackets, rngs: nnx.Rngs) -> None:
        self.width = config.width
        self.labels = Embedding.new(config.label_count, config.width, scale=1.0, rngs=rngs)
        self.lstm = lstm_layer(config.width, rngs)
        self.decoder = TreeDecoder(config.space.size, config, rngs)

    def __call__(self, given: SyntaxInputs) -> Features:
        assert given.trees is not None
        mask = (ids := jnp.asarray(given.trees.brackets)) != PADDING
        return pool(
            "sqrt_mean", self.lstm(self.labels(ids), mask, self.lstm.empty(len(ids)))[0], mask
        )

    def loss(
        self, z: Float[Array, "batch syntax"], trees: Trees | None, key: PRNGKeyArray
    ) -> Losses:
        return self.decoder(z, trees)
