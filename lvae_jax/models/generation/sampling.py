"""Greedy and sampled decoding: one token after another until every row has ended."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.models.generation.strategy import Decoding, Step

Logits = Float[Array, "batch vocab"]

_FEWEST_ROWS = 8


class _Rows(NamedTuple):
    ids: Int[Array, "batch length"]
    previous: Int[Array, " batch"]
    ended: Bool[Array, " batch"]
    limits: Int[Array, " batch"]
    keys: PRNGKeyArray
    cache: Any


def generate(
    step: Step,
    cache: Any,
    keys: PRNGKeyArray,
    decoding: Decoding,
    *,
    start: int,
    end: int,
    length: int,
    limits: Int[Array, " batch"] | None = None,
    retiring: bool = False,
) -> Int[Array, "batch length"]:
    """Ids, with `end` from each row's end on. Each row has its own key, so batches don't matter.

    `limits` cut rows short of `length`. With `retiring`, the rows that go on move to a smaller
    batch whenever they fit one.
    """

    def choose(logits: Logits, keys: PRNGKeyArray, index: Array) -> Array:
        if not decoding.samples:
            return likeliest(logits)
        step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, index)
        return jax.vmap(jax.random.categorical)(step_keys, filtered(logits, decoding))

    def advance(state: tuple[Array, _Rows]) -> tuple[Array, _Rows]:
        index, rows = state
        logits, cache = step(rows.previous, index, rows.cache)
        token = jnp.where(rows.ended, end, choose(logits, rows.keys, index))
        ended = (token == end) | (index + 1 >= rows.limits)
        ids = rows.ids.at[:, index].set(token)
        return index + 1, rows._replace(ids=ids, previous=token, ended=ended, cache=cache)

    def finished(index: Array, rows: _Rows) -> Array:
        fewer = _next_smaller(len(rows.ids)) if retiring else 0
        index, rows = jax.lax.while_loop(
            lambda state: (~state[1].ended).sum() > fewer, advance, (index, rows)
        )
        if not fewer:
            return rows.ids

        def go_on() -> Array:
            kept = jnp.argsort(rows.ended)[:fewer]
            return rows.ids.at[kept].set(finished(index, jax.tree.map(lambda x: x[kept], rows)))

        return jax.lax.cond(rows.ended.all(), lambda: rows.ids, go_on)

    count = len(keys)
    ids, first = jnp.full((count, length), end, jnp.int32), jnp.full(count, start, jnp.int32)
    limits = jnp.full(count, length) if limits is None else jnp.minimum(limits, length)
    return finished(jnp.int32(0), _Rows(ids, first, limits < 1, limits, keys, cache))


def _next_smaller(rows: int) -> int:
    """A power of two, or 0 once a step costs little more than reading the weights."""
    return 1 << ((rows - 1).bit_length() - 1) if rows > _FEWEST_ROWS else 0


def likeliest(logits: Logits) -> Int[Array, " batch"]:
    """`argmax` as two plain reductions, which a CPU runs three times as fast."""
    below, size = logits < logits.max(axis=-1, keepdims=True), logits.shape[-1]
    return jnp.where(below, size, jnp.arange(size)).min(axis=-1)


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
