"""UMAP (McInnes et al. 2018) for a few hundred points, with exact neighbours.

The umap-learn package spends over two minutes compiling itself on its first use on two cores.
"""

import numpy as np
from jaxtyping import Float

NEIGHBOURS, LEAST_DISTANCE = 15, 0.1
_EPOCHS, _NEGATIVES, _LARGEST_MOVE, _EXTENT = 500, 5, 4.0, 10.0

Graph = Float[np.ndarray, "rows rows"]


def umap(codes: Float[np.ndarray, "rows latent"], seed: int) -> Float[np.ndarray, "rows 2"]:
    graph, random, (a, b) = neighbour_graph(codes), np.random.default_rng(seed), curve()
    points = _spectral(graph) + random.normal(0, 1e-2, (len(graph), 2))
    heads, tails = np.nonzero(graph)
    chances = graph[heads, tails] / graph.max()

    def moves(rows: np.ndarray, others: np.ndarray, attract: bool) -> np.ndarray:
        offsets = points[rows] - points[others]
        squares = np.maximum((offsets**2).sum(axis=1, keepdims=True), 1e-12)
        power = a * squares**b
        force = -power / squares if attract else 1 / (1e-3 + squares)
        each = np.clip(2 * b * force / (1 + power) * offsets, -_LARGEST_MOVE, _LARGEST_MOVE)
        return np.transpose([np.bincount(rows, axis, len(points)) for axis in each.T])

    # All of an epoch's edges pull at once, not in turn, so the steps start smaller than usual.
    for rate in np.linspace(0.25, 0, _EPOCHS, endpoint=False):
        drawn = random.random(len(chances)) < chances
        repelled = np.repeat(heads[drawn], _NEGATIVES)
        pushes = moves(repelled, random.integers(len(points), size=len(repelled)), False)
        points += rate * (2 * moves(heads[drawn], tails[drawn], True) + pushes)
    return points


def neighbour_graph(codes: Float[np.ndarray, "rows latent"]) -> Graph:
    """The fuzzy union of each point's memberships, which sum to log2 of the neighbours."""
    from scipy.spatial.distance import cdist

    count, distances = min(NEIGHBOURS, len(codes)), cdist(codes, codes)
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1)[:, : count - 1]  # a point counts as its own neighbour
    near = np.take_along_axis(distances, nearest, axis=1)
    closest = np.where(near > 0, near, np.inf).min(axis=1, keepdims=True)
    beyond = np.maximum(near - closest, 0)
    low, high = np.zeros_like(closest), np.maximum(10 * beyond[:, -1:], 1e-100)
    for _ in range(40):
        memberships = np.exp(-beyond / (scale := (low + high) / 2))
        wide = memberships.sum(axis=1, keepdims=True) > np.log2(count)
        low, high = np.where(wide, low, scale), np.where(wide, scale, high)
    graph = np.zeros_like(distances)
    np.put_along_axis(graph, nearest, memberships, axis=1)
    return graph + graph.T - graph * graph.T


def curve() -> tuple[float, float]:
    """The a and b with which 1 / (1 + a d^2b) is nearly flat up to the least distance."""
    from scipy.optimize import curve_fit

    distances = np.linspace(0, 3, 300)
    wanted = np.minimum(np.exp(LEAST_DISTANCE - distances), 1)
    a, b = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, wanted)[0]
    return float(a), float(b)


def _spectral(graph: Graph) -> Float[np.ndarray, "rows 2"]:
    linked = graph + 0.01 / len(graph)  # faint links join the pieces of a graph that has several
    scale = linked.sum(axis=1) ** -0.5
    points = np.linalg.eigh(scale[:, None] * linked * scale)[1][:, -3:-1]
    return _EXTENT * points / np.maximum(np.ptp(points, axis=0), 1e-12)
