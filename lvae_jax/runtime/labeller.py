"""A trained tagger or parser: split sentences in, roles or trees out."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from lvae_jax.base.notices import Tally
from lvae_jax.data.buckets import Rows
from lvae_jax.data.tokens import Tokens, TokenValues, lengths_of
from lvae_jax.models.config import TaskConfig
from lvae_jax.models.heads.chart import Chart, ChartHead
from lvae_jax.models.heads.roles import RoleHead
from lvae_jax.models.heads.words import Words
from lvae_jax.models.networks.task import TaskNetwork
from lvae_jax.models.spec import ModelSpec
from lvae_jax.nn.backbones.word_pieces import MOST_PIECES, word_pieces
from lvae_jax.nn.precision import contract
from lvae_jax.runtime.batching import power_of_two
from lvae_jax.runtime.runner import Runner
from lvae_jax.semantics.roles import Frame, Roles
from lvae_jax.semantics.trees import Tree

Sentences = Sequence[Sequence[str]]
"""Each has from one word to `most_words`."""
Features = Sequence[Float[np.ndarray, "words features"]]


def most_words(spec: ModelSpec[TaskConfig]) -> int:
    """The longest sentence that fits the backbone whatever its words are."""
    return spec.max_length("encoder") // MOST_PIECES


def padded_words(features: Features, length: int) -> Words:
    return Words(*TokenValues.of(features, length)[:2])


@dataclasses.dataclass(frozen=True)
class Labeller:
    runner: Runner[TaskConfig]

    def features(self, sentences: Sentences, tally: Tally | None = None) -> Features:
        """The costly part. Labellers over the same backbone can share it."""
        spec = self.runner.spec
        tokens, owners = word_pieces(spec.tokenizers["encoder"], sentences)

        def inputs(rows: Rows, length: int) -> tuple[Tokens, np.ndarray]:
            return tokens.padded(rows, length), np.asarray(owners.padded(rows, length).ids)

        found = self.runner.map_ragged(_word_means, tokens.lengths, inputs, tally)
        return [own[: len(words)] for own, words in zip(found, sentences, strict=True)]

    def trees(self, sentences: Sentences, features: Features) -> list[Tree]:
        head = self.runner.spec.config.head
        assert isinstance(head, ChartHead)
        charts = self.runner.map_ragged(
            _parse, lengths_of(features), lambda *x: (_words(features, *x),)
        )
        return [head.tree(words, chart) for words, chart in zip(sentences, charts, strict=True)]

    def predicates(self, features: Features) -> list[list[int]]:
        found = self.runner.map_ragged(
            _predicates, lengths_of(features), lambda *x: (_words(features, *x),)
        )
        return [np.flatnonzero(flags).tolist() for flags in found]

    def roles(
        self, sentences: Sentences, features: Features, predicates: Sequence[Sequence[int]]
    ) -> list[Roles]:
        head = self.runner.spec.config.head
        assert isinstance(head, RoleHead)

        def inputs(rows: Rows, length: int) -> tuple[Words, np.ndarray]:
            most = power_of_two(max(len(predicates[row]) for row in rows))
            slots = np.zeros((len(rows), max(most, length // 2)), np.int32)
            for own, row in zip(slots, rows, strict=True):
                own[: len(predicates[row])] = predicates[row]
            return _words(features, rows, length), slots

        def frames(words: tuple[str, ...], places: Sequence[int], tags: np.ndarray) -> Roles:
            named = (tuple(head.tags[tag] for tag in row[: len(words)]) for row in tags)
            return Roles(words, tuple(Frame(words, *x) for x in zip(places, named, strict=False)))

        found = self.runner.map_ragged(_tags, lengths_of(features), inputs)
        return list(map(frames, map(tuple, sentences), predicates, found))


def _words(features: Features, rows: Rows, length: int) -> Words:
    return padded_words([features[row] for row in rows], length)


def _word_means(
    network: TaskNetwork, tokens: Tokens, owners: Int[Array, "batch seq"]
) -> Float[Array, "batch seq features"]:
    states = jnp.concatenate(network.encoder.read(tokens), axis=-1)
    owns = owners[:, None, :] == 1 + jnp.arange(owners.shape[1])[:, None]
    shares = owns / jnp.maximum(owns.sum(axis=-1, keepdims=True), 1)
    return contract("bwt,btf->bwf", shares, states, "float32")


def _parse(network: TaskNetwork, words: Words) -> Chart:
    return network.head.parse(words)


def _predicates(network: TaskNetwork, words: Words) -> Array:
    return network.head.find_predicates(words)


def _tags(network: TaskNetwork, words: Words, predicates: Array) -> Array:
    return network.head.find_tags(words, predicates)
