"""Small LSTMs that read a tree's brackets, or predict them from a vector."""

import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.data.trees import PADDING, Trees
from lvae_jax.models.syntax.group import Losses, SyntaxGroup
from lvae_jax.nn.backbones.lstm import Layer, State
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.backbones.sources import lstm_architecture
from lvae_jax.nn.backbones.tuning import LstmSize
from lvae_jax.nn.layers import Dense, Embedding


def lstm_layer(width: int, rngs: nnx.Rngs) -> Layer:
    return Layer(
        lstm_architecture(LstmSize(width=width, cells=width), 1, "decoder", False), "float32", rngs
    )


class Unroller(nnx.Module):
    """An LSTM that starts from a vector, and gets it again with each input."""

    def __init__(self, latent: int, width: int, rngs: nnx.Rngs) -> None:
        self.start = Dense(latent, 2 * width, precision="float32", rngs=rngs)
        self.layer = lstm_layer(width, rngs)

    def __call__(
        self, z: Float[Array, "batch latent"], targets: Hidden, mask: Bool[Array, "batch seq"]
    ) -> Hidden:
        """Each state has seen only the `targets` before its own."""
        cells, offset = jnp.split(self.start(z), 2, axis=1)
        inputs = jnp.pad(targets[:, :-1], ((0, 0), (1, 0), (0, 0))) + offset[:, None]
        return self.layer(inputs, mask, State(jnp.tanh(cells), cells))[0]


class TreeDecoder(nnx.Module):
    def __init__(self, latent: int, config: SyntaxGroup, rngs: nnx.Rngs) -> None:
        self.labels = Embedding.new(config.label_count, config.width, scale=1.0, rngs=rngs)
        self.lstm = Unroller(latent, config.width, rngs)
        self.logits = Dense(config.width, config.label_count, precision="float32", rngs=rngs)

    def __call__(self, z: Float[Array, "batch latent"], trees: Trees | None) -> Losses:
        """-log p of the brackets."""
        assert trees is not None
        mask = (ids := jnp.asarray(trees.brackets)) != PADDING
        logits = self.logits(self.lstm(z, self.labels(ids), mask))
        return (optax.softmax_cross_entropy_with_integer_labels(logits, ids) * mask).sum(axis=1)
