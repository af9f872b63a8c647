"""Which word each token belongs to: found from its id, or recorded while tokenizing words."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from lvae_jax.data.tokens import TokenRows
from lvae_jax.nn.backbones.tokenizer import Tokenizer
from lvae_jax.semantics.words import normalize_punctuation


@dataclasses.dataclass(frozen=True)
class WordStarts:
    """Tells from a token's id alone whether it begins a word, so that it works in decoding."""

    flags: bytes
    """For each id, whether its token begins with a space."""

    def __call__(self, ids: Int[Array, "batch seq"]) -> Bool[Array, "batch seq"]:
        return (
            jnp.asarray(np.frombuffer(self.flags, bool)).at[ids].get(mode="fill", fill_value=False)
        )

    def count_words(self, ids: Int[Array, "batch seq"]) -> Int[Array, "batch seq"]:
        """How many words have begun, up to and with each token."""
        return self(ids).cumsum(axis=1)


def take_by_word(
    values: Int[Array, "batch words"], numbers: Int[Array, "batch seq"]
) -> Int[Array, "batch seq"]:
    """The values of the words that have these numbers, from 0; 0 for a word that is not there."""
    inside = (numbers >= 0) & (numbers < values.shape[1])
    return jnp.where(inside, jnp.take_along_axis(values, jnp.where(inside, numbers, 0), 1), 0)


MOST_PIECES = 4
"""Of a longer word, such as an address, the first three and the last are read."""

_PLAIN = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2026": "..."}
)
_STAND_IN = "*"  # for a word that the tokenizer erases, such as a lone soft hyphen


class WordPieces(NamedTuple):
    tokens: TokenRows
    owners: TokenRows
    """For each token, the number of its word, counted from 1. Markers have 0."""


def word_pieces(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> WordPieces:
    """Each word is split by itself and gets at least one token, so no word can be misplaced."""
    distinct = list(dict.fromkeys(itertools.chain([_STAND_IN], *sentences)))
    found = dataclasses.replace(tokenizer, spaced=True).pieces(
        [normalize_punctuation(word).translate(_PLAIN) for word in distinct]
    )
    pieces = {
        word: (ids[:-1][: MOST_PIECES - 1] + ids[-1:]) or found[0]
        for word, ids in zip(distinct, found, strict=True)
    }
    before, after = _markers(tokenizer)
    tokens, owners = [], []
    for words in sentences:
        tokens.append([*before, *(piece for word in words for piece in pieces[word]), *after])
        numbers = (n for n, word in enumerate(words, start=1) for _ in pieces[word])
        owners.append([*[0] * len(before), *numbers, *[0] * len(after)])
    uncut = [False] * len(sentences)
    return WordPieces(TokenRows.of(tokens, uncut), TokenRows.of(owners, uncut))


def _markers(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    sample = tokenizer.backend.encode("a")
    own = [place for place, is_marker in enumerate(sample.special_tokens_mask) if not is_marker]
    return sample.ids[: own[0]], sample.ids[own[-1] + 1 :]
