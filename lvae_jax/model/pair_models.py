"""The trained sentence encoders and cross-encoders that users hold."""

import abc
from collections.abc import Iterable, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import Tally
from lvae_jax.data.buckets import Rows
from lvae_jax.data.cleaning import listed
from lvae_jax.data.tokens import TokenRows, Tokens
from lvae_jax.heads.pairs import Joint, PairHead, cosine
from lvae_jax.model.config import TaskConfig
from lvae_jax.model.loaded import Loaded
from lvae_jax.model.task import TaskBlueprint, TaskNetwork
from lvae_jax.model.task_runner import TaskRunner

Texts = str | Iterable[str]


class PairModel(Loaded[TaskRunner], abc.ABC):
    @property
    def config(self) -> TaskConfig:
        return self._runner.blueprint.config

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes of `classify`; none unless it was trained by classification."""
        head = self.config.head
        return head.labels if isinstance(head, PairHead) else ()

    @abc.abstractmethod
    def similarity(self, first: Texts, second: Texts) -> Float[np.ndarray, " pairs"]: ...

    def classify(self, first: Texts, second: Texts) -> Float[np.ndarray, "pairs labels"]:
        """For each pair, the probability of each of `labels`. A premise comes first."""
        if not self.labels:
            raise InputError("this model was not trained by classification, so it has no labels")
        return np.asarray(jax.nn.softmax(self._logits(*self._paired(first, second))))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.config.encoder.backbone}>"

    @abc.abstractmethod
    def _logits(self, first: list[str], second: list[str]) -> np.ndarray: ...

    def _paired(self, first: Texts, second: Texts) -> tuple[list[str], list[str]]:
        first, second, blueprint = listed(first), listed(second), self._runner.blueprint
        if len(first) != len(second):
            raise InputError(
                f"{len(first)} first sentences cannot pair with {len(second)} second ones"
            )
        found = blueprint.unreadable(second) | blueprint.unreadable(first)
        blueprint.refuse_or_warn(found, len(first), "pair")
        return first, second


class SentenceEncoder(PairModel):
    """What `sbert` trains, and what `lvae_jax.load` makes of a sentence-transformers model."""

    def encode(self, texts: Texts, *, truncate: bool = False) -> Float[np.ndarray, "batch embed"]:
        """One row a sentence."""
        sentences = listed(texts)
        self._truncating_if(truncate)._runner.blueprint.check_readable(sentences)
        return self._encode(sentences)

    def _encode(self, sentences: list[str]) -> Float[np.ndarray, "batch embed"]:
        blueprint = self._runner.blueprint
        tokens = tokenize(blueprint, sentences)
        found = self._runner.each(
            _pooled,
            tokens.lengths,
            lambda rows, length: (tokens.padded(rows, length),),
            Tally("encoded", len(tokens)),
        )
        return _stacked(found, blueprint.skeleton.abstract.encoder.pooled_width)

    def similarity(self, first: Texts, second: Texts) -> Float[np.ndarray, " pairs"]:
        """The cosine of each pair's vectors."""
        return np.asarray(cosine(*self._vectors(*self._paired(first, second))))

    def _logits(self, first: list[str], second: list[str]) -> np.ndarray:
        u, v = self._vectors(first, second)
        found = self._runner.each(_compared, np.ones(len(u), int), lambda x, _: (u[x], v[x]))
        return _stacked(found, len(self.labels))

    def _vectors(self, first: list[str], second: list[str]) -> tuple[np.ndarray, np.ndarray]:
        rows = {text: row for row, text in enumerate(dict.fromkeys(first + second))}
        vectors = self._encode(list(rows))
        return vectors[[rows[x] for x in first]], vectors[[rows[x] for x in second]]


class CrossEncoder(PairModel):
    """What `cross-encoder` trains."""

    def similarity(self, first: Texts, second: Texts) -> Float[np.ndarray, " pairs"]:
        """Each pair's predicted score, as a share of the top score."""
        if self.labels:
            raise InputError("this cross-encoder was trained on labels, so it gives no similarity")
        return np.asarray(jax.nn.sigmoid(self._logits(*self._paired(first, second))[:, 0]))

    def _logits(self, first: list[str], second: list[str]) -> np.ndarray:
        tokens, segments = tokenize_pairs(self._runner.blueprint, first, second)
        found = self._runner.each(
            _judged,
            tokens.lengths,
            lambda rows, length: (padded_pairs(tokens, segments, rows, length),),
            Tally("scored", len(tokens)),
        )
        return _stacked(found, len(self.labels) or 1)


def pair_model(
    runner: TaskRunner, folder: Path | None = None, step: int | None = None
) -> PairModel:
    head = runner.blueprint.config.head
    if not isinstance(head, PairHead):
        raise InputError(f"{folder}: holds a labeller's run, which is no model of sentences")
    return (CrossEncoder if isinstance(head, Joint) else SentenceEncoder)(runner, folder, step)


def tokenize(blueprint: TaskBlueprint, texts: Sequence[str]) -> TokenRows:
    return blueprint.tokenizers["encoder"].encode(texts, blueprint.max_length("encoder"))


def tokenize_pairs(
    blueprint: TaskBlueprint, first: Sequence[str], second: Sequence[str]
) -> tuple[TokenRows, TokenRows]:
    """The tokens, and the segment of each."""
    tokenizer = blueprint.tokenizers["encoder"]
    return tokenizer.encode_pairs(first, second, blueprint.max_length("encoder"))


def padded_pairs(tokens: TokenRows, segments: TokenRows, rows: Rows, length: int) -> Tokens:
    return tokens.padded(rows, length)._replace(segments=segments.padded(rows, length).ids)


def _stacked(rows: list[np.ndarray], width: int) -> np.ndarray:
    return np.array(rows, np.float32).reshape(len(rows), width)


def _pooled(network: TaskNetwork, tokens: Tokens) -> Array:
    return network.encoder.pooled(tokens)


def _compared(network: TaskNetwork, u: Array, v: Array) -> Array:
    return network.head.logits(u, v)


def _judged(network: TaskNetwork, pairs: Tokens) -> Array:
    return network.head.output(network.encoder.pooled(pairs))
