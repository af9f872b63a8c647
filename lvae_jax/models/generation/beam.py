"""Beam search. An ended hypothesis stays in the beam and competes with the growing ones."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from lvae_jax.models.generation.strategy import Decoding, Step


def beam_search(
    step: Step, cache: Any, rows: int, decoding: Decoding, *, start: int, end: int, length: int
) -> tuple[Int[Array, "rows beams length"], Float[Array, "rows beams"]]:
    """Each row's ids and their log-probabilities, best first.

    `step` gives log-probabilities. It and `cache` hold each row `decoding.beams` times running.
    """
    beams = decoding.beams
    first_of_row = jnp.arange(rows)[:, None] * beams

    def unfinished(state: tuple[Any, ...]) -> Array:
        index, _, _, ended, _, _ = state
        return jnp.logical_and(index < length, ~ended.all())

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        index, ids, previous, ended, scores, cache = state
        logits, cache = step(previous, index, cache)
        vocabulary = logits.shape[-1]
        only_end = jnp.where(jnp.arange(vocabulary) == end, 0.0, -jnp.inf)
        totals = scores[:, None] + jnp.where(ended[:, None], only_end, logits)
        scores, best = jax.lax.top_k(totals.reshape(rows, -1), beams)
        parent, token = (first_of_row + best // vocabulary).ravel(), (best % vocabulary).ravel()
        ids, cache = jax.tree.map(lambda leaf: leaf[parent], (ids, cache))
        return index + 1, ids.at[:, index].set(token), token, token == end, scores.ravel(), cache

    # Only the first beam starts alive; otherwise all would make the same first choice.
    scores = jnp.tile(jnp.where(jnp.arange(beams) == 0, 0.0, -jnp.inf), rows).astype(jnp.float32)
    ids = jnp.full((rows * beams, length), end, jnp.int32)
    first = jnp.full(rows * beams, start, jnp.int32)
    state = (jnp.int32(0), ids, first, jnp.zeros(rows * beams, bool), scores, cache)
    _, ids, _, _, scores, _ = jax.lax.while_loop(unfinished, advance, state)
    lengths = jnp.minimum((ids != end).sum(axis=1) + 1, length)
    ranking = (scores / lengths**decoding.length_penalty).reshape(rows, beams)
    order = first_of_row + jnp.argsort(-ranking, axis=1, stable=True)
    return ids[order], scores[order]
