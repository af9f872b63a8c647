"""Paths through a latent space: between two points, along a dimension, or at random."""

from statistics import NormalDist

import numpy as np
from jaxtyping import Float

from lvae_jax.models.bottlenecks.base import Geometry

Point = Float[np.ndarray, " latent"]
Path = Float[np.ndarray, "steps latent"]


def linear_path(start: Point, end: Point, steps: int) -> Path:
    return np.linspace(start, end, steps)


def spherical_path(start: Point, end: Point, steps: int) -> Path:
    """Turns at an even pace while the length changes evenly; straight where no turn is defined."""
    start, end = start.astype(np.float64), end.astype(np.float64)
    lengths = np.linalg.norm([start, end], axis=1)
    if lengths.min() == 0:
        return linear_path(start, end, steps)
    first, last = start / lengths[0], end / lengths[1]
    sideways = last - (first @ last) * first
    if (sine := np.linalg.norm(sideways)) < 1e-6:  # the ends lie on one line through the origin
        return linear_path(start, end, steps)
    angles = np.linspace(0, np.arctan2(sine, first @ last), steps)[:, None]
    directions = np.cos(angles) * first + np.sin(angles) * sideways / sine
    path = np.linspace(lengths[0], lengths[1], steps)[:, None] * directions
    path[0], path[-1] = start, end
    return np.asarray(path)


def hyperbolic_path(start: Point, end: Point, steps: int, curvature: float) -> Path:
    """At an even pace. A point is its direction times its distance from the origin."""
    ends, root = np.array([start, end], np.float64), (-curvature) ** 0.5
    radii = np.maximum(root * np.linalg.norm(ends, axis=1), 1e-12)
    places = root * ends * (np.sinh(radii) / radii)[:, None]  # on the hyperboloid
    distance = np.arccosh(max(np.cosh(radii).prod() - places[0] @ places[1], 1))
    if distance < 1e-6:
        return linear_path(start, end, steps)
    shares = np.sinh(np.linspace([distance, 0], [0, distance], steps)) / np.sinh(distance)
    lengths = np.maximum(np.linalg.norm(mixed := shares @ places, axis=1, keepdims=True), 1e-12)
    path = mixed * np.arcsinh(lengths) / lengths / root
    path[0], path[-1] = ends
    return np.asarray(path)


def geodesic_path(start: Point, end: Point, steps: int, geometry: Geometry) -> Path:
    borders, parts = np.cumsum([size for size, _ in geometry])[:-1], []
    ends = zip(np.split(start, borders), np.split(end, borders), geometry, strict=True)
    for first, last, (_, curvature) in ends:
        if curvature < 0:
            parts.append(hyperbolic_path(first, last, steps, curvature))
        else:
            parts.append((spherical_path if curvature else linear_path)(first, last, steps))
    return np.concatenate(parts, axis=1)


PATHS = {"linear": linear_path, "spherical": spherical_path}


def dimension_sweep(start: Point, dimension: int, centre: float, scale: float, steps: int) -> Path:
    """One coordinate takes evenly spaced quantiles, from 0.1% to 99.9%, of a normal law."""
    quantiles = [NormalDist().inv_cdf(p) for p in np.linspace(0.001, 0.999, steps)]
    path = np.tile(start, (steps, 1))
    path[:, dimension] = centre + scale * np.array(quantiles)
    return path


def random_walk(
    start: Point, steps: int, size: Point | float, pull: float, random: np.random.Generator
) -> Path:
    """dz = -pull (z - start) dt + size dW, sampled exactly at unit times.

    That is an Ornstein-Uhlenbeck process, and Brownian motion if `pull` is 0.
    """
    spread = size * (np.sqrt(-np.expm1(-2 * pull) / (2 * pull)) if pull else 1)
    offsets = np.zeros((steps, len(start)))
    for step, noise in enumerate(random.standard_normal((steps - 1, len(start)))):
        offsets[step + 1] = np.exp(-pull) * offsets[step] + spread * noise
    return np.asarray(start + offsets, start.dtype)
