"""Finds a sentence's predicates, and tags its words once for each.

The backbone and the reader see the sentence once. Only a narrow LSTM runs for each predicate.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.heads.head import Losses
from lvae_jax.models.heads.search import best_tags
from lvae_jax.models.heads.words import (
    IGNORED,
    BothWays,
    Gold,
    Reader,
    WordHead,
    Words,
    normed,
    split,
    summed_nll,
)
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision

_REACH = 12  # words further from the predicate than this count as equally far
_IMPOSSIBLE = -1e9


class RoleTargets(NamedTuple):
    is_predicate: Int[np.ndarray, "batch words"]
    predicates: Int[np.ndarray, "batch frames"]
    tags: Int[np.ndarray, "batch frames words"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoleHead(WordHead):
    kind = "roles"

    roles: tuple[str, ...]
    """The first is `V`. Any other role of the data counts as outside."""
    frame_width: int = bounded(128, least=1)
    frame_cells: int = bounded(96, least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.roles[:1] != ("V",):
            raise InputError("head.roles must begin with V")

    @functools.cached_property
    def tags(self) -> tuple[str, ...]:
        return ("O", *(f"{place}-{role}" for place in "BI" for role in self.roles))

    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> "RoleTagger":
        return RoleTagger(self, encoder, precision, rngs)

    def targets(
        self, sentences: Sequence[Gold], length: int, random: np.random.Generator
    ) -> RoleTargets:
        """A sentence with more frames than are usual at this length gives a sample of them."""
        shape, number = (len(sentences), length // 5 + 3), {x: n for n, x in enumerate(self.tags)}
        is_predicate = np.full((len(sentences), length), IGNORED, np.int32)
        predicates, tags = np.zeros(shape, np.int32), np.full((*shape, length), IGNORED, np.int32)
        for row, (_, roles) in enumerate(sentences):
            is_predicate[row, : len(roles.words)] = 0
            is_predicate[row, [frame.predicate for frame in roles]] = 1
            for slot, index in enumerate(random.permutation(len(roles))[: shape[1]]):
                frame = roles.frames[index]
                predicates[row, slot] = frame.predicate
                tags[row, slot, : len(frame.tags)] = [number.get(tag, 0) for tag in frame.tags]
        return RoleTargets(is_predicate, predicates, tags)


class RoleTagger(nnx.Module):
    def __init__(
        self, head: RoleHead, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense, narrow = functools.partial(Dense, precision=precision, rngs=rngs), head.frame_width
        self.reader = Reader(head, encoder, precision, rngs)
        self.is_predicate = dense(head.width, 2, scale=0.1)
        self.word = dense(head.width, 2 * narrow, scale=0.5)
        self.predicate = dense(head.width, 2 * narrow, scale=0.5)
        self.distance = dense(2 * _REACH + 1, narrow, scale=3.0, bias=False)
        self.frame = BothWays(narrow, head.frame_cells, precision, rngs)
        self.tag = dense(narrow, len(head.tags), scale=0.1)

    def losses(
        self, encoder: PooledEncoder, words: Words, targets: RoleTargets, key: PRNGKeyArray | None
    ) -> Losses:
        reader_key, frame_key = split(key, 2)
        x = self.reader(words, reader_key)
        logits = self._logits(
            x, jnp.asarray(words.mask), jnp.asarray(targets.predicates), frame_key
        )
        return {
            "predicate_nll": summed_nll(self.is_predicate(x), jnp.asarray(targets.is_predicate)),
            "tag_nll": summed_nll(logits, jnp.asarray(targets.tags)),
        }

    def find_predicates(self, words: Words) -> Bool[Array, "batch words"]:
        return (self.is_predicate(self.reader(words, None)).argmax(axis=-1) == 1) & words.mask

    def find_tags(
        self, words: Words, predicates: Int[Array, "batch frames"]
    ) -> Int[Array, "batch frames words"]:
        """The likeliest well-formed tags in which the predicate, and no other span, begins a V."""
        mask = jnp.asarray(words.mask)
        logits = self._logits(self.reader(words, None), mask, predicates, None)
        is_predicate = predicates[..., None] == jnp.arange(mask.shape[1])
        begins_verb = jnp.arange(logits.shape[-1]) == 1
        allowed = is_predicate[..., None] == begins_verb
        scores = jnp.where(allowed, jax.nn.log_softmax(logits), _IMPOSSIBLE)
        return jax.vmap(jax.vmap(best_tags, in_axes=(0, None)))(scores, mask)

    def _logits(
        self,
        x: Hidden,
        mask: Bool[Array, "batch words"],
        predicates: Int[Array, "batch frames"],
        key: PRNGKeyArray | None,
    ) -> Float[Array, "batch frames words tags"]:
        chosen = jnp.take_along_axis(x, predicates[..., None], axis=1)
        word, word_factor = jnp.split(self.word(x)[:, None], 2, axis=-1)
        verb, verb_factor = jnp.split(self.predicate(chosen)[:, :, None], 2, axis=-1)
        offsets = jnp.clip(jnp.arange(x.shape[1]) - predicates[..., None], -_REACH, _REACH)
        distance = self.distance(jax.nn.one_hot(offsets + _REACH, 2 * _REACH + 1))
        pairs = word + verb + word_factor * verb_factor + distance
        frames = pairs.reshape(-1, *pairs.shape[2:])
        read = self.frame(
            frames, jnp.repeat(mask, pairs.shape[1], axis=0), self.reader.rate / 2, key
        )
        return self.tag(normed(read).reshape(pairs.shape))
