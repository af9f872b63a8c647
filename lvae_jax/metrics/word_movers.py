"""Word mover's distance (Kusner et al. 2015), solved exactly."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

WordVectors = Callable[[Sequence[str]], Float[np.ndarray, "words width"]]

_STOP_WORDS = """a an the this that these those of to in on at by for from with as into and or but
    if than so is are was were be been being am do does did has have had will would can it its
    he she they we you i his her their our your my"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def word_movers_distance(first: str, second: str, vectors: WordVectors) -> float:
    """The least cost of moving one sentence's content words onto the other's.

    A move costs the Euclidean distance between unit-length vectors. NaN if either has no words.
    """
    from scipy.optimize import linprog
    from scipy.spatial.distance import cdist

    (sources, supply), (targets, demand) = _bag(first, vectors), _bag(second, vectors)
    if not len(supply) or not len(demand):
        return math.nan
    leaving = np.kron(np.eye(len(supply)), np.ones(len(demand)))
    arriving = np.kron(np.ones(len(supply)), np.eye(len(demand)))
    plan = linprog(
        cdist(sources, targets).ravel(),
        A_eq=np.vstack([leaving, arriving]),
        b_eq=np.concatenate([supply, demand]),
    )
    return max(float(plan.fun), 0.0)


def _bag(sentence: str, vectors: WordVectors) -> tuple[np.ndarray, np.ndarray]:
    """The unit vectors of a sentence's content words, and each one's share."""
    words = (word for word in sentence.lower().split() if any(map(str.isalnum, word)))
    counts = Counter(word for word in words if word not in STOP_WORDS)
    if not counts:
        return np.empty((0, 0)), np.empty(0)
    points = np.asarray(vectors(list(counts)), np.float64)
    norms = np.linalg.norm(points, axis=1)
    known = norms > 0
    shares = np.array(list(counts.values()), np.float64)[known]
    return points[known] / norms[known, None], shares / max(shares.sum(), 1)
