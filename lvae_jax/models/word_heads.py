"""Heads that label the words of a sentence: a semantic role tagger and a chart parser."""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.encoders import PooledEncoder
from lvae_jax.models.heads import Head, Losses
from lvae_jax.nn.backbones.lstm import LstmLayer
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.backbones.sources import lstm_architecture
from lvae_jax.nn.backbones.tuning import LstmSize
from lvae_jax.nn.layers import Dense, dropout, standardize
from lvae_jax.nn.precision import Precision
from lvae_jax.semantics.roles import Roles
from lvae_jax.semantics.trees import Tree

IGNORED = -1
USUAL_WORDS = 16
"""Losses are sums over a sentence, divided by this, so that every word weighs the same."""

_EPSILON = 1e-5


class WordFeatures(NamedTuple):
    """What a frozen backbone made of each word."""

    features: Float[Array | np.ndarray, "batch words features"]
    mask: Bool[Array | np.ndarray, "batch words"]


class TreebankSentence(NamedTuple):
    """A sentence of a treebank."""

    tree: Tree
    roles: Roles


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordHead(Head):
    width: int = bounded(256, least=1)
    cells: int = bounded(192, least=1)
    depth: int = bounded(2, least=0)
    dropout: float = bounded(0.2, least=0, most=0.9)

    @abc.abstractmethod
    def targets(
        self, sentences: Sequence[TreebankSentence], length: int, random: np.random.Generator
    ) -> Any:
        """Arrays with a row for each sentence, padded to `length` words."""


class BiLstm(nnx.Module):
    """Adds to each state what one LSTM has read before it and another after it."""

    def __init__(self, width: int, cells: int, precision: Precision, rngs: nnx.Rngs) -> None:
        size = lstm_architecture(LstmSize(width=width, cells=cells), 1, "encoder", both_ways=True)
        self.forward, self.backward = (
            LstmLayer(size, precision, rngs),
            LstmLayer(size, precision, rngs),
        )

    def __call__(
        self, x: Hidden, mask: Bool[Array, "batch seq"], rate: float, key: PRNGKeyArray | None
    ) -> Hidden:
        inputs, start = _maybe_dropout(_layer_norm(x), rate, key), self.forward.empty(len(x))
        before = self.forward(inputs, mask, start)[0]
        return x + before + self.backward(inputs, mask, start, reverse=True)[0]


class WordEncoder(nnx.Module):
    def __init__(
        self, head: WordHead, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        if not encoder.is_fixed:
            raise InputError(f"a {head.kind} head needs encoder.tuning=frozen")
        features = len(encoder.states) * encoder.backbone.architecture.width
        self.rate = head.dropout
        self.entry = Dense(features, head.width, precision=precision, rngs=rngs, scale=0.5)
        self.layers = nnx.List(
            [BiLstm(head.width, head.cells, precision, rngs) for _ in range(head.depth)]
        )

    def __call__(self, words: WordFeatures, key: PRNGKeyArray | None) -> Hidden:
        first, last, *keys = _split_key(key, 2 + len(self.layers))
        x = self.entry(_maybe_dropout(jnp.asarray(words.features, jnp.float32), self.rate, first))
        for layer, own in zip(self.layers, keys, strict=True):
            x = layer(x, jnp.asarray(words.mask), self.rate, own)
        return _maybe_dropout(_layer_norm(x), self.rate, last)


def _layer_norm(x: Array) -> Array:
    return standardize(x, _EPSILON)


def _maybe_dropout(x: Array, rate: float, key: PRNGKeyArray | None) -> Array:
    return x if key is None or not rate else dropout(x, rate, key)


def _split_key(key: PRNGKeyArray | None, count: int) -> list[Any]:
    return [None] * count if key is None else list(jax.random.split(key, count))


def summed_nll(
    logits: Float[Array, "batch ... classes"], labels: Int[Array, "batch ..."]
) -> Float[Array, " batch"]:
    """The cross-entropy, summed over each sentence's places but for those that are `IGNORED`."""
    right = jnp.where(labels[..., None] == jnp.arange(logits.shape[-1]), logits, 0).sum(axis=-1)
    nll = jnp.where(labels == IGNORED, 0, jax.nn.logsumexp(logits, axis=-1) - right)
    return nll.reshape(len(nll), -1).sum(axis=1) / USUAL_WORDS


def viterbi_tags(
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


def cky_splits(scores: Float[Array, "first last"]) -> Int[Array, "extent first"]:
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


_REACH = 12  # words further from the predicate than this count as equally far
_IMPOSSIBLE = -1e9


class RoleTargets(NamedTuple):
    is_predicate: Int[np.ndarray, "batch words"]
    predicates: Int[np.ndarray, "batch frames"]
    tags: Int[np.ndarray, "batch frames words"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RoleHead(WordHead):
    """Finds a sentence's predicates, and tags its words once for each.

    The backbone and the word encoder see the sentence once. Only a narrow LSTM runs for each
    predicate.
    """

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
        self, sentences: Sequence[TreebankSentence], length: int, random: np.random.Generator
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
        self.reader = WordEncoder(head, encoder, precision, rngs)
        self.is_predicate = dense(head.width, 2, scale=0.1)
        self.word = dense(head.width, 2 * narrow, scale=0.5)
        self.predicate = dense(head.width, 2 * narrow, scale=0.5)
        self.distance = dense(2 * _REACH + 1, narrow, scale=3.0, bias=False)
        self.frame = BiLstm(narrow, head.frame_cells, precision, rngs)
        self.tag = dense(narrow, len(head.tags), scale=0.1)

    def losses(
        self,
        encoder: PooledEncoder,
        words: WordFeatures,
        targets: RoleTargets,
        key: PRNGKeyArray | None,
    ) -> Losses:
        reader_key, frame_key = _split_key(key, 2)
        x = self.reader(words, reader_key)
        logits = self._logits(
            x, jnp.asarray(words.mask), jnp.asarray(targets.predicates), frame_key
        )
        return {
            "predicate_nll": summed_nll(self.is_predicate(x), jnp.asarray(targets.is_predicate)),
            "tag_nll": summed_nll(logits, jnp.asarray(targets.tags)),
        }

    def find_predicates(self, words: WordFeatures) -> Bool[Array, "batch words"]:
        return (self.is_predicate(self.reader(words, None)).argmax(axis=-1) == 1) & words.mask

    def find_tags(
        self, words: WordFeatures, predicates: Int[Array, "batch frames"]
    ) -> Int[Array, "batch frames words"]:
        """The likeliest well-formed tags in which the predicate, and no other span, begins a V."""
        mask = jnp.asarray(words.mask)
        logits = self._logits(self.reader(words, None), mask, predicates, None)
        is_predicate = predicates[..., None] == jnp.arange(mask.shape[1])
        begins_verb = jnp.arange(logits.shape[-1]) == 1
        allowed = is_predicate[..., None] == begins_verb
        scores = jnp.where(allowed, jax.nn.log_softmax(logits), _IMPOSSIBLE)
        return jax.vmap(jax.vmap(viterbi_tags, in_axes=(0, None)))(scores, mask)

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
        return self.tag(_layer_norm(read).reshape(pairs.shape))


ROOT = "TOP"

_CHAIN = "+"
_EXTENTS = 12  # longer spans count as equally long


class ChartTargets(NamedTuple):
    tags: Int[np.ndarray, "batch words"]
    labels: Int[np.ndarray, "batch first last"]


class Chart(NamedTuple):
    tags: Int[Array, "*batch words"]
    labels: Int[Array, "*batch first last"]
    splits: Int[Array, "*batch extent first"]


def span_labels(tree: Tree) -> dict[tuple[int, int], str]:
    """The label of each span below the root, by its start and end."""
    found: dict[tuple[int, int], list[str]] = {}
    for start, end, label in tree.spans():
        if label != ROOT:
            found.setdefault((start, end), []).append(label)
    return {span: _CHAIN.join(labels) for span, labels in found.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChartHead(WordHead):
    """A span-based chart parser (Stern et al. 2017), trained span by span (Gaddy et al. 2018).

    Nodes that cover the same words are one label, such as `S+VP`. Label 0 is no node at all.
    """

    kind = "chart"

    tags: tuple[str, ...]
    labels: tuple[str, ...]
    """A span of the data with any other label is left out of the loss."""
    span_width: int = bounded(192, least=1)

    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> "ChartParser":
        return ChartParser(self, encoder, precision, rngs)

    def targets(
        self, sentences: Sequence[TreebankSentence], length: int, random: np.random.Generator
    ) -> ChartTargets:
        tag_number = {tag: number for number, tag in enumerate(self.tags)}
        label_number = {label: number for number, label in enumerate(self.labels, start=1)}
        tags = np.full((len(sentences), length), IGNORED, np.int32)
        labels = np.full((len(sentences), length, length), IGNORED, np.int32)
        for row, (tree, _) in enumerate(sentences):
            own = [tag_number.get(tag, IGNORED) for tag in tree.tags]
            tags[row, : len(own)] = own
            labels[row, : len(own), : len(own)] = np.tri(len(own), k=-1) * IGNORED
            for (start, end), label in span_labels(tree).items():
                labels[row, start, end - 1] = label_number.get(label, IGNORED)
        return ChartTargets(tags, labels)

    def tree(self, words: Sequence[str], chart: Chart) -> Tree:
        spans, waiting = [(0, len(words), ROOT)], [(0, len(words) - 1)]
        while waiting:
            first, last = waiting.pop()
            if number := int(chart.labels[first, last]):
                spans += [(first, last + 1, x) for x in self.labels[number - 1].split(_CHAIN)]
            if first < last:
                middle = first + int(chart.splits[last - first, first])
                waiting += [(middle + 1, last), (first, middle)]
        return Tree.from_spans(words, [self.tags[tag] for tag in chart.tags[: len(words)]], spans)


class ChartParser(nnx.Module):
    def __init__(
        self, head: ChartHead, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.reader = WordEncoder(head, encoder, precision, rngs)
        self.tag = dense(head.width, len(head.tags), scale=0.1)
        self.opening = dense(2 * head.width, 2 * head.span_width, scale=0.5)
        self.closing = dense(2 * head.width, 2 * head.span_width, scale=0.5)
        self.extent = dense(_EXTENTS, head.span_width, bias=False)
        self.label = dense(head.span_width, 1 + len(head.labels), scale=0.1)
        self.label.bias = nnx.Param(jnp.zeros(1 + len(head.labels)).at[0].set(6))  # most are none

    def losses(
        self,
        encoder: PooledEncoder,
        words: WordFeatures,
        targets: ChartTargets,
        key: PRNGKeyArray | None,
    ) -> Losses:
        x = self.reader(words, key)
        return {
            "tag_nll": summed_nll(self.tag(x), jnp.asarray(targets.tags)),
            "span_nll": summed_nll(self._logits(x, words), jnp.asarray(targets.labels)),
        }

    def parse(self, words: WordFeatures) -> Chart:
        """The tree with the most spans that are likelier right than wrong, under one top node."""
        x = self.reader(words, None)
        chances = jax.nn.softmax(self._logits(x, words))
        gains = chances[..., 1:].max(axis=-1) - chances[..., 0]
        places = jnp.arange(x.shape[1])
        is_whole = (places[:, None] == 0) & (places == words.mask.sum(axis=1)[:, None, None] - 1)
        labels = jnp.where((gains > 0) | is_whole, 1 + chances[..., 1:].argmax(axis=-1), 0)
        splits = jax.vmap(cky_splits)(jnp.maximum(gains, 0))
        return Chart(self.tag(x).argmax(axis=-1), labels, splits)

    def _logits(self, x: Hidden, words: WordFeatures) -> Float[Array, "batch first last labels"]:
        """Scores each span's labels from the words on both sides of each of its ends."""
        x = jnp.pad(x * words.mask[..., None], ((0, 0), (1, 1), (0, 0)))
        gaps = jnp.concatenate([x[:, :-1], x[:, 1:]], axis=-1)
        start, start_factor = jnp.split(self.opening(gaps[:, :-1])[:, :, None], 2, axis=-1)
        end, end_factor = jnp.split(self.closing(gaps[:, 1:])[:, None], 2, axis=-1)
        places = jnp.arange(words.mask.shape[1])
        extents = jax.nn.one_hot(jnp.clip(places - places[:, None], 0, _EXTENTS - 1), _EXTENTS)
        return self.label(
            jax.nn.relu(start + end + start_factor * end_factor + self.extent(extents))
        )
