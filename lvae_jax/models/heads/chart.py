"""A span-based chart parser (Stern et al. 2017), trained span by span (Gaddy et al. 2018).

Nodes that cover the same words are one label, such as `S+VP`. Label 0 is no node at all.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from lvae_jax.base.settings import bounded
from lvae_jax.models.encoders.pooled import PooledEncoder
from lvae_jax.models.heads.head import Losses
from lvae_jax.models.heads.search import best_splits
from lvae_jax.models.heads.words import IGNORED, Gold, Reader, WordHead, Words, summed_nll
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.precision import Precision
from lvae_jax.semantics.trees import Tree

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


def chains(tree: Tree) -> dict[tuple[int, int], str]:
    """The label of each span below the root, by its start and end."""
    found: dict[tuple[int, int], list[str]] = {}
    for start, end, label in tree.spans():
        if label != ROOT:
            found.setdefault((start, end), []).append(label)
    return {span: _CHAIN.join(labels) for span, labels in found.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChartHead(WordHead):
    kind = "chart"

    tags: tuple[str, ...]
    labels: tuple[str, ...]
    """A span of the data with any other label is left out of the loss."""
    span_width: int = bounded(192, least=1)

    def build(self, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs) -> "Parser":
        return Parser(self, encoder, precision, rngs)

    def targets(
        self, sentences: Sequence[Gold], length: int, random: np.random.Generator
    ) -> ChartTargets:
        tag_number = {tag: number for number, tag in enumerate(self.tags)}
        label_number = {label: number for number, label in enumerate(self.labels, start=1)}
        tags = np.full((len(sentences), length), IGNORED, np.int32)
        labels = np.full((len(sentences), length, length), IGNORED, np.int32)
        for row, (tree, _) in enumerate(sentences):
            own = [tag_number.get(tag, IGNORED) for tag in tree.tags]
            tags[row, : len(own)] = own
            labels[row, : len(own), : len(own)] = np.tri(len(own), k=-1) * IGNORED
            for (start, end), label in chains(tree).items():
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


class Parser(nnx.Module):
    def __init__(
        self, head: ChartHead, encoder: PooledEncoder, precision: Precision, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision=precision, rngs=rngs)
        self.reader = Reader(head, encoder, precision, rngs)
        self.tag = dense(head.width, len(head.tags), scale=0.1)
        self.opening = dense(2 * head.width, 2 * head.span_width, scale=0.5)
        self.closing = dense(2 * head.width, 2 * head.span_width, scale=0.5)
        self.extent = dense(_EXTENTS, head.span_width, bias=False)
        self.label = dense(head.span_width, 1 + len(head.labels), scale=0.1)
        self.label.bias = nnx.Param(jnp.zeros(1 + len(head.labels)).at[0].set(6))  # most are none

    def losses(
        self, encoder: PooledEncoder, words: Words, targets: ChartTargets, key: PRNGKeyArray | None
    ) -> Losses:
        x = self.reader(words, key)
        return {
            "tag_nll": summed_nll(self.tag(x), jnp.asarray(targets.tags)),
            "span_nll": summed_nll(self._logits(x, words), jnp.asarray(targets.labels)),
        }

    def parse(self, words: Words) -> Chart:
        """The tree with the most spans that are likelier right than wrong, under one top node."""
        x = self.reader(words, None)
        chances = jax.nn.softmax(self._logits(x, words))
        gains = chances[..., 1:].max(axis=-1) - chances[..., 0]
        places = jnp.arange(x.shape[1])
        is_whole = (places[:, None] == 0) & (places == words.mask.sum(axis=1)[:, None, None] - 1)
        labels = jnp.where((gains > 0) | is_whole, 1 + chances[..., 1:].argmax(axis=-1), 0)
        splits = jax.vmap(best_splits)(jnp.maximum(gains, 0))
        return Chart(self.tag(x).argmax(axis=-1), labels, splits)

    def _logits(self, x: Hidden, words: Words) -> Float[Array, "batch first last labels"]:
        """From the words on both sides of each end of a span."""
        x = jnp.pad(x * words.mask[..., None], ((0, 0), (1, 1), (0, 0)))
        gaps = jnp.concatenate([x[:, :-1], x[:, 1:]], axis=-1)
        start, start_factor = jnp.split(self.opening(gaps[:, :-1])[:, :, None], 2, axis=-1)
        end, end_factor = jnp.split(self.closing(gaps[:, 1:])[:, None], 2, axis=-1)
        places = jnp.arange(words.mask.shape[1])
        extents = jax.nn.one_hot(jnp.clip(places - places[:, None], 0, _EXTENTS - 1), _EXTENTS)
        return self.label(
            jax.nn.relu(start + end + start_factor * end_factor + self.extent(extents))
        )
