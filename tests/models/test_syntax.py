import jax
import numpy as np
import pytest
from flax import nnx
from scipy.special import softmax

from lvae_jax.data.annotations import TreeRows
from lvae_jax.models.syntax import GraphLayer, GraphSyntax, SyntaxInputs, edge_loss
from lvae_jax.semantics.trees import Tree

KINDS = pytest.mark.parametrize("kind", ["gcn", "sage", "attention"])
LABELS, RANDOM = ("A", "B", "C"), np.random.default_rng(0)
TREES = ["(A (B (C) (C) (A)) (C))", "(A (B (C)))", "(A)", "(A (C) (B (C) (C) (A)))"]
ROWS = TreeRows.of(map(Tree.parse, TREES), LABELS, 20)
PARENTS = [[0, 1, 1, 1, 0], [0, 1], []]


def one_graph(row):
    adjacency = np.zeros((len(PARENTS[row]) + 1,) * 2)
    adjacency[PARENTS[row], np.arange(1, len(adjacency))] = 1
    graph = jax.tree.map(lambda x: x[0], ROWS.padded(np.array([row]), 8).graphs)
    return graph, adjacency + adjacency.T


def dense(layer, adjacency, x):
    messages, degrees = x @ layer.message.kernel[...], adjacency.sum(axis=1, keepdims=True)
    if layer.kind == "gcn":
        return (adjacency + np.eye(len(x))) / np.sqrt((degrees + 1) * (degrees.T + 1)) @ messages
    shares = adjacency / np.maximum(degrees, 1)
    if layer.kind == "attention":
        scores = x @ layer.query.kernel[...] @ (x @ layer.key.kernel[...]).T / np.sqrt(3)
        shares = softmax(np.where(adjacency, scores, -1e9), axis=1) * adjacency
    return x @ layer.own.kernel[...] + shares @ messages


@KINDS
@pytest.mark.parametrize("row", range(3))
def test_a_layer_equals_its_dense_form(kind, row):
    layer, (graph, adjacency) = GraphLayer(kind, 4, 3, nnx.Rngs(0)), one_graph(row)
    x = RANDOM.normal(size=(9, 4)).astype("f")
    found = jax.jit(lambda *given: layer(*given))(graph, x)
    np.testing.assert_allclose(
        found[: len(adjacency)], dense(layer, adjacency, x[: len(adjacency)]), atol=1e-5
    )
    assert np.isfinite(found).all()


def encoder(**settings):
    module = GraphSyntax(labels=LABELS, width=8, layers=2, **settings).build(None, nnx.Rngs(0))
    return jax.jit(lambda trees: module(SyntaxInputs(None, trees, None)))


@KINDS
def test_padding_and_renumbering_leave_the_vector_as_it_is(kind):
    encode, trees = encoder(convolution=kind), ROWS.padded(np.arange(4), 6)
    wanted = encode(trees)
    np.testing.assert_allclose(encode(ROWS.padded(np.arange(4), 20)), wanted, atol=1e-5)
    new, graphs = np.array([3, 5, 0, 4, 1, 2, 6]), trees.graphs
    renumbered = graphs._replace(
        nodes=jax.tree.map(lambda x: x[:, np.argsort(new)], graphs.nodes),
        senders=new[graphs.senders][:, ::-1],
        receivers=new[graphs.receivers][:, ::-1],
    )
    np.testing.assert_allclose(encode(trees._replace(graphs=renumbered))[0], wanted[0], atol=1e-5)
    assert not np.allclose(wanted[0], wanted[3], atol=1e-3)


def test_without_sibling_order_mirrored_trees_are_one():
    found = encoder(sibling_order=False)(ROWS.padded(np.array([0, 3]), 6))
    np.testing.assert_allclose(*found, atol=1e-5)


def test_a_graph_autoencoder_is_scored_on_edges_and_on_the_other_pairs():
    (graph, adjacency), x = one_graph(0), RANDOM.normal(size=(9, 4)).astype("f")
    chances = 1 / (1 + np.exp(-x[:6] @ x[:6].T))
    others = (adjacency == 0) & ~np.eye(6, dtype=bool)
    wanted = -np.log(chances[adjacency == 1]).mean() - np.log(1 - chances[others]).mean()
    assert jax.jit(edge_loss)(graph, x) == pytest.approx(wanted, rel=1e-4)
