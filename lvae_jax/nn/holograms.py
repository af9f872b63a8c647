"""Holographic codes (Plate 1995): a sequence as one vector, sum_i decay^i R^i e_i."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

_DEEPEST = 48  # past this token the gain stops falling, lest it leave float32's range


def gain(decay: float, places: Float[Array, "*rows"]) -> Float[Array, "*rows 1"]:
    return decay ** jnp.minimum(places, _DEEPEST)[..., None]


def turned(x: Float[Array, "*rows size"], times: Float[Array, "*#rows"]) -> Array:
    """Pairs of numbers turn at rates from 0 to half a circle; the slow ones keep a bag of words."""
    pairs = x.shape[-1] // 2
    angles = times[..., None] * np.linspace(0, math.pi, pairs, endpoint=False, dtype=np.float32)
    first, second, odd = jnp.split(x, [pairs, 2 * pairs], axis=-1)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    return jnp.concatenate([cos * first - sin * second, sin * first + cos * second, odd], axis=-1)
