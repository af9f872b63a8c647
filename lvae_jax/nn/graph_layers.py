"""Graph convolutions, each over one padded jraph graph whose nodes are vectors."""

import functools
from typing import Literal

import jax.numpy as jnp
import jraph
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.nn.layers import Dense

Nodes = Float[Array, "nodes width"]
Convolution = Literal["gcn", "sage", "attention"]


class GraphLayer(nnx.Module):
    """Linear: the caller applies any activation. They are small, so they are always float32."""

    def __init__(self, kind: Convolution, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, inputs, outputs, precision="float32", rngs=rngs)
        self.kind, self.message = kind, dense(bias=False)
        if kind != "gcn":
            self.own = dense()
        if kind == "attention":
            self.query, self.key = dense(bias=False), dense(bias=False)

    def __call__(self, graph: jraph.GraphsTuple, nodes: Nodes) -> Nodes:
        if self.kind == "gcn":  # Kipf and Welling (2017)
            convolution = jraph.GraphConvolution(self.message, add_self_edges=True)
            return jnp.asarray(convolution(graph._replace(nodes=nodes)).nodes)
        senders, receivers, count = graph.senders, graph.receivers, len(nodes)
        messages = self.message(nodes)[senders]
        if self.kind == "sage":  # Hamilton et al. (2017)
            return self.own(nodes) + jraph.segment_mean(messages, receivers, count)
        scores = (self.query(nodes)[receivers] * self.key(nodes)[senders]).sum(axis=1)
        shares = jraph.segment_softmax(scores / messages.shape[1] ** 0.5, receivers, count)
        return self.own(nodes) + jraph.segment_sum(shares[:, None] * messages, receivers, count)
