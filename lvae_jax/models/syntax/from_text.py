"""A second head on the sentence's features, which needs no tree to encode."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.data.trees import Trees
from lvae_jax.models.syntax.graph import GraphNetwork, OverGraphs
from lvae_jax.models.syntax.group import (
    Features,
    Losses,
    SyntaxEncoder,
    SyntaxGroup,
    SyntaxInputs,
    SyntaxSizes,
)
from lvae_jax.models.syntax.recurrent import TreeDecoder
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.graph_layers import GraphLayer, Nodes
from lvae_jax.nn.layers import Dense

Latent = Float[Array, "batch syntax"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class FromText(SyntaxGroup):
    kind = "text"

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        return _Head(self, sizes, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaughtByLstm(SyntaxGroup):
    """An LSTM must predict the brackets from the group."""

    kind = "lstm"
    learns_trees: ClassVar[bool] = True

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        return _TaughtByLstm(self, sizes, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaughtByVgae(OverGraphs):
    """The group is drawn to the mean node of a graph autoencoder (Kipf and Welling 2016)."""

    kind = "vgae"
    learns_trees: ClassVar[bool] = True

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        return _TaughtByVgae(self, sizes, rngs)


class _Head(SyntaxEncoder):
    def __init__(self, config: SyntaxGroup, sizes: SyntaxSizes, rngs: nnx.Rngs) -> None:
        self.width = config.width
        self.hidden = Dense(sizes.features, config.width, precision="float32", rngs=rngs)

    def __call__(self, given: SyntaxInputs) -> Features:
        return jax.nn.gelu(self.hidden(given.features))


class _TaughtByLstm(_Head):
    def __init__(self, config: TaughtByLstm, sizes: SyntaxSizes, rngs: nnx.Rngs) -> None:
        super().__init__(config, sizes, rngs)
        self.decoder = TreeDecoder(config.space.size, config, rngs)

    def loss(self, z: Latent, trees: Trees | None, key: PRNGKeyArray) -> Losses:
        return self.decoder(z, trees)


class _TaughtByVgae(_Head):
    def __init__(self, config: TaughtByVgae, sizes: SyntaxSizes, rngs: nnx.Rngs) -> None:
        super().__init__(config, sizes, rngs)
        self.network = GraphNetwork(config, rngs)
        self.posterior = GraphLayer("gcn", config.width, 2 * config.space.size, rngs)

    def loss(self, z: Latent, trees: Trees | None, key: PRNGKeyArray) -> Losses:
        assert trees is not None
        graphs = trees.graphs
        both = jax.vmap(self.posterior)(graphs, self.network(graphs))
        mean, log_variance = jnp.split(both, 2, axis=-1)
        nodes = DiagonalGaussian(mean, log_variance.clip(-10, 10) - 2)
        real, counts = (
            jax.vmap(jraph.get_node_padding_mask)(graphs)[..., None],
            graphs.n_node[:, :1],
        )
        kl = (nodes.kl(DiagonalGaussian.standard(z.shape[1])) * real / counts[..., None]).sum(
            (1, 2)
        )
        centre = jax.lax.stop_gradient((mean * real).sum(axis=1) / counts)
        edges = jax.vmap(edge_loss)(graphs, nodes.sample(key))
        return edges + kl / counts[:, 0] + jnp.square(z - centre).sum(axis=1)


def edge_loss(graph: jraph.GraphsTuple, nodes: Nodes) -> Float[Array, ""]:
    """Under sigmoid(z_i . z_j), the mean over edges plus the mean over the other pairs."""
    real, logits = jraph.get_node_padding_mask(graph), nodes @ nodes.T
    pairs = real[:, None] & real & ~jnp.eye(len(nodes), dtype=bool)
    linked = jnp.zeros_like(pairs).at[graph.senders, graph.receivers].set(True)

    def mean(values: Array, among: Array) -> Array:
        return jnp.where(among, values, 0).sum() / jnp.maximum(among.sum(), 1)

    return mean(jax.nn.softplus(-logits), pairs & linked) + mean(
        jax.nn.softplus(logits), pairs & ~linked
    )
