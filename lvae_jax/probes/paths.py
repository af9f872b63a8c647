"""Paths between two points of a latent space."""

import numpy as np
from jaxtyping import Float

Point = Float[np.ndarray, " latent"]
Path = Float[np.ndarray, "steps latent"]


def linear(start: Point, end: Point, steps: int) -> Path:
    return np.linspace(start, end, steps)


def spherical(start: Point, end: Point, steps: int) -> Path:
    """Turns at an even pace while the length changes evenly; straight where no turn is defined."""
    start, end = start.astype(np.float64), end.astype(np.float64)
    lengths = np.linalg.norm([start, end], axis=1)
    if lengths.min() == 0:
        return linear(start, end, steps)
    first, last = start / lengths[0], end / lengths[1]
    sideways = last - (first @ last) * first
    if (sine := np.linalg.norm(sideways)) < 1e-6:  # the ends lie on one line through the origin
        return linear(start, end, steps)
    angles = np.linspace(0, np.arctan2(sine, first @ last), steps)[:, None]
    directions = np.cos(angles) * first + np.sin(angles) * sideways / sine
    path = np.linspace(lengths[0], lengths[1], steps)[:, None] * directions
    path[0], path[-1] = start, end
    return np.asarray(path)


PATHS = {"linear": linear, "spherical": spherical}
