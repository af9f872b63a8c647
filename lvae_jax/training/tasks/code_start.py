"""The states of the training text at which codes start."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.data.on_disk import DiskTokens
from lvae_jax.data.tokens import TokenRows

_MOST_SENTENCES, _SENTENCES_AT_ONCE = 50_000, 512


def spread_over_tokens(ids: Int[np.ndarray, " tokens"], count: int) -> Int[np.ndarray, " count"]:
    """Places in `ids`: one for each token, and then more by the square root of its frequency.

    Drawn evenly, most would fall on a few common words, and a rare word would have no code. A
    token's earliest places are taken, so that few sentences need encoding.
    """
    _, kinds, counts = np.unique(ids, return_inverse=True, return_counts=True)
    ranks = np.empty(len(ids))
    ranks[np.argsort(kinds, kind="stable")] = np.concatenate([np.arange(n) for n in counts])
    order = np.lexsort((-counts[kinds], ranks / np.sqrt(counts[kinds])))
    return np.resize(order, count)


def starting_states(
    tokens: DiskTokens,
    read: Callable[[TokenRows], Sequence[np.ndarray]],
    count: int,
    seed: int,
    *,
    with_last: bool = True,
) -> Float[np.ndarray, "count ..."]:
    """`read` gives each row's states, one a token. If there are too few, some come twice."""
    drawn = np.random.default_rng(seed).choice(
        len(tokens), min(len(tokens), _MOST_SENTENCES), replace=False
    )
    sample = tokens[drawn]
    rows = np.repeat(np.arange(len(sample)), sample.lengths)
    places = np.arange(len(rows)) - sample.starts[rows]
    usable = np.flatnonzero(with_last | (places < sample.lengths[rows] - 1))
    chosen = usable[spread_over_tokens(sample.ids[usable], count)]
    needed, found = np.unique(rows[chosen]), {}
    needed = needed[np.argsort(sample.lengths[needed], kind="stable")]
    for block in np.array_split(needed, -(-len(needed) // _SENTENCES_AT_ONCE)):
        states = dict(zip(block, read(tokens[drawn[block]]), strict=True))
        for token in chosen[np.isin(rows[chosen], block)]:
            found[token] = states[rows[token]][places[token]].copy()
    return np.array([found[token] for token in chosen], np.float32)
