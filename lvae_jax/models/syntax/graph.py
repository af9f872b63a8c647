"""A graph network over the tree (Zhang et al. 2024)."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import jraph
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.data.trees import LAST_PLACE
from lvae_jax.models.syntax.group import (
    Features,
    SyntaxEncoder,
    SyntaxGroup,
    SyntaxInputs,
    SyntaxSizes,
)
from lvae_jax.nn.graph_layers import Convolution, GraphLayer, Nodes
from lvae_jax.nn.layers import Embedding, standardize

_POOLED_GAIN = 0.25


@dataclasses.dataclass(frozen=True, kw_only=True)
class OverGraphs(SyntaxGroup):
    convolution: Convolution = "attention"
    layers: int = bounded(3, least=1, most=64)
    sibling_order: bool = True
    """A node knows its place among its siblings, which messages alone do not tell."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Graph(OverGraphs):
    kind = "graph"
    reads_trees: ClassVar[bool] = True

    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder:
        return _GraphEncoder(self, rngs)


class GraphNetwork(nnx.Module):
    def __init__(self, config: OverGraphs, rngs: nnx.Rngs) -> None:
        width = config.width
        self.labels = Embedding.new(config.label_count, width, scale=1.0, rngs=rngs)
        self.places = (
            Embedding.new(LAST_PLACE + 1, width, scale=0.5, rngs=rngs)
            if config.sibling_order
            else None
        )
        self.layers = nnx.List(
            [GraphLayer(config.convolution, width, width, rngs) for _ in range(config.layers)]
        )

    def __call__(self, graphs: jraph.GraphsTuple) -> Float[Array, "batch nodes width"]:
        """Zero at the padding."""
        x = self.labels(graphs.nodes["label"])
        if self.places is not None:
            x += self.places(graphs.nodes["place"])
        return jax.vmap(self._of_one)(graphs, x)

    def _of_one(self, graph: jraph.GraphsTuple, x: Nodes) -> Nodes:
        for layer in self.layers:
            x = standardize(x + jax.nn.relu(layer(graph, x)), 1e-5)
        return jnp.where(jraph.get_node_padding_mask(graph)[:, None], x, 0)


class _GraphEncoder(SyntaxEncoder):
    def __init__(self, config: Graph, rngs: nnx.Rngs) -> None:
        self.width, self.network = config.width, GraphNetwork(config, rngs)

    def __call__(self, given: SyntaxInputs) -> Features:
        """The nodes' sum over the root of their number: a mean would hide the tree's size."""
        assert given.trees is not None
        graphs = given.trees.graphs
        return _POOLED_GAIN * self.network(graphs).sum(axis=1) / jnp.sqrt(graphs.n_node[:, :1])
