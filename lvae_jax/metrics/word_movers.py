"""Word mover's distance (Kusner et al. 2015), solved exactly."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from lvae_jax.semantics.morphology import STOP_WORDS

WordVectors = Callable[[Sequence[str]], Float[np.ndarray, "words width"]]


def word_movers_distance(first: str, second: str, vectors: WordVectors) -> float:
    """The least cost of moving one sentence's content words onto the other's.

    A move costs the Euclidean distance between unit-length vectors. NaN if either has no words.
    """
    bags = _bag(first), _bag(second)
    if not all(bags):
        return math.nan
    words = list(bags[0] | bags[1])
    points = np.asarray(vectors(words), np.float64)
    norms = np.linalg.norm(points, axis=1)
    counts = np.array([[bag[word] for word in words] for bag in bags]) * (norms > 0)
    if not counts.any(axis=1).all():
        return math.nan
    sources, targets = (points[row > 0] / norms[row > 0, None] for row in counts)
    supply, demand = (row[row > 0] for row in counts)
    return transport_cost(sources, targets, supply, demand)


def transport_cost(
    sources: Float[np.ndarray, "sources width"],
    targets: Float[np.ndarray, "targets width"],
    supply: Float[np.ndarray, " sources"],
    demand: Float[np.ndarray, " targets"],
) -> float:
    """The earth mover's distance, Euclidean, once each side's weights are scaled to sum to 1."""
    from scipy import sparse
    from scipy.optimize import linprog
    from scipy.spatial.distance import cdist

    # Dense constraints would grow with the cube of the length.
    leaving = sparse.kron(sparse.eye(len(supply)), np.ones((1, len(demand))), "csr")
    arriving = sparse.kron(np.ones((1, len(supply))), sparse.eye(len(demand)), "csr")
    plan = linprog(
        cdist(sources, targets).ravel(),
        A_eq=sparse.vstack([leaving, arriving]),
        b_eq=np.concatenate([supply / supply.sum(), demand / demand.sum()]),
    )
    return max(float(plan.fun), 0.0)


def one_hot(words: Sequence[str]) -> Float[np.ndarray, "words words"]:
    """Vectors for a codec that has none: any two words of one call are equally far apart."""
    return np.eye(len(words))


def _bag(sentence: str) -> Counter[str]:
    words = (word for word in sentence.lower().split() if any(map(str.isalnum, word)))
    return Counter(word for word in words if word not in STOP_WORDS)
