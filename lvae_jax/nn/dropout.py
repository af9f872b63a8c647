"""Dropout whose mask costs a few integer operations a number."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32


def dropout(x: Float[Array, "*shape"], rate: float, key: PRNGKeyArray) -> Float[Array, "*shape"]:
    """Each number's draw is a keyed hash of its index, and so is the same on any mesh.

    Threefry takes twenty rounds and several passes over memory; this fuses into the pass over `x`.
    """
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    index = jnp.arange(x.size, dtype=jnp.uint32).reshape(x.shape)
    draws = _mixed(_mixed(index + first) ^ second)
    return jnp.where(draws >= np.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)


def _mixed(x: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """MurmurHash3's finaliser (Appleby 2011)."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
