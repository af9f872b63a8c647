"""Exact searches for one sentence's best tags and best tree. Both run under `jax.vmap`."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def best_tags(
    scores: Float[Array, "words tags"], mask: Bool[Array, " words"]
) -> Int[Array, " words"]:
    """Viterbi's search over O, each role's B and then each role's I, which must continue a span."""
    tags = jnp.arange(scores.shape[1])
    roles = len(tags) // 2
    is_inside = tags > roles
    own_beginning = jnp.where(is_inside, tags - roles, tags)

    def advance(best: Array, word: tuple[Array, Array]) -> tuple[Array, Array]:
        own, is_real = word
        continued = jnp.where(best[own_beginning] > best, own_beginning, tags)
        before = jnp.where(is_inside, continued, best.argmax())
        return jnp.where(is_real, best[before] + own, best), jnp.where(is_real, before, tags)

    last, pointers = jax.lax.scan(advance, jnp.where(tags == 0, 0, -jnp.inf), (scores, mask))
    return jax.lax.scan(lambda tag, row: (row[tag], tag), last.argmax(), pointers, reverse=True)[1]


def best_splits(scores: Float[Array, "first last"]) -> Int[Array, "extent first"]:
    """CKY, for the binary tree with the highest sum of its spans' scores.

    The result at `[last - first, first]` is the last word of that span's left half, less `first`.
    """
    length = len(scores)
    places = jnp.arange(length)

    def widen(best: Array, extent: Array) -> tuple[Array, Array]:
        left = places[:, None]
        right = best[extent - 1 - left, jnp.minimum(places + left + 1, length - 1)]
        halves = jnp.where(left < extent, best + right, -jnp.inf)
        own = scores[places, jnp.minimum(places + extent, length - 1)]
        inner = jnp.where(extent > 0, halves.max(axis=0), 0)
        return best.at[extent].set(own + inner), halves.argmax(axis=0)

    return jax.lax.scan(widen, jnp.zeros_like(scores), places)[1]
