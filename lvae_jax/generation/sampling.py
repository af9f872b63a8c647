"""Greedy and sampled decoding: one token after another until every row has ended."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.generation.strategy import Decoding, Step

Logits = Float[Array, "batch vocab"]


def generate(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    decoding: Decoding,
    *,
    start: int,
    end: int,
    length: int,
) -> Int[Array, "batch length"]:
    """Ids, with `end` from each row's end on. Each row has its own key, so batches don't matter."""

    def choose(logits: Logits, index: Array) -> Array:
        if not decoding.samples:
            return logits.argmax(axis=-1)
        step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, index)
        return jax.vmap(jax.random.categorical)(step_keys, filtered(logits, decoding))

    def unfinished(state: tuple[Any, ...]) -> Array:
        index, _, _, ended, _ = state
        return jnp.logical_and(index < length, ~ended.all())

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        index, ids, previous, ended, cache = state
        logits, cache = step(previous, index, cache)
        token = jnp.where(ended, end, choose(logits, index))
        return index + 1, ids.at[:, index].set(token), token, ended | (token == end), cache

    rows = len(keys)
    ids, first = jnp.full((rows, length), end, jnp.int32), jnp.full(rows, start, jnp.int32)
    state = (jnp.int32(0), ids, first, jnp.zeros(rows, bool), cache)
    return jnp.asarray(jax.lax.while_loop(unfinished, advance, state)[1])


def filtered(logits: Logits, decoding: Decoding) -> Logits:
    """Temperature, then top-k, then top-p. Tokens that tie with the last one kept are kept too."""
    logits = (logits - logits.max(axis=-1, keepdims=True)) / max(decoding.temperature or 1.0, 1e-30)
    if decoding.top_k is not None and decoding.top_k < logits.shape[-1]:
        kth = jax.lax.top_k(logits, decoding.top_k)[0].min(axis=-1, keepdims=True)
        logits = jnp.where(logits >= kth, logits, -jnp.inf)
    if decoding.top_p is not None and decoding.top_p < 1:
        probabilities = jax.nn.softmax(logits)
        floor = _nucleus_floor(probabilities, decoding.top_p)
        logits = jnp.where(probabilities >= floor, logits, -jnp.inf)
    return logits


def _nucleus_floor(probabilities: Logits, mass: float) -> Float[Array, "batch 1"]:
    """The highest floor at which the tokens on or above it still hold `mass`.

    Positive floats order as their bits do, so it is found bit by bit, without sorting a vocabulary.
    """

    def try_bit(index: Array, bits: Array) -> Array:
        raised = bits | (1 << (29 - index))
        floor = jax.lax.bitcast_convert_type(raised, jnp.float32)
        held = jnp.where(probabilities >= floor, probabilities, 0).sum(axis=-1, keepdims=True)
        return jnp.where((held >= mass) & (held > 0), raised, bits)

    bits = jax.lax.fori_loop(0, 30, try_bit, jnp.zeros((len(probabilities), 1), jnp.int32))
    return jax.lax.bitcast_convert_type(bits, jnp.float32)
