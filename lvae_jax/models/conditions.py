"""What an autoencoder is given beside a sentence, or learns to predict: tags, or a prompt."""

import dataclasses
import functools
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.annotations import PADDING_TAG, UNKNOWN_TAG, TagIds, TagLayer, WordTags
from lvae_jax.data.example import normalize_tag
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.nn.attention import KeyValues
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Hidden, Network
from lvae_jax.nn.backbones.transformer import Transformer
from lvae_jax.nn.distributions import DiagonalGaussian
from lvae_jax.nn.layers import Dense, Embedding, standardize
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import NO_STEERING, Prefix, Steering
from lvae_jax.nn.word_alignment import WordStarts, take_by_word
from lvae_jax.semantics.definitions import ROLES as DEFINITION_ROLES

Features = Float[Array, "batch features"]

_MODIFIERS = "ADJ ADV CAU COM DIR DIS EXT GOL LOC MNR MOD NEG PNC PRD PRP TMP"
_NAMES = {
    "roles": (
        *("O", "V", "ARG0", "ARG1", "ARG2", "ARG3", "ARG4", "C-ARG1", "R-ARG0", "R-ARG1"),
        *(f"ARGM-{modifier}" for modifier in _MODIFIERS.split()),
    ),
    "definition": ("O", *DEFINITION_ROLES),
}
_UNLISTED = UNKNOWN_TAG + 1


class ConditionSizes(NamedTuple):
    features: int
    latent: int
    words: int
    decoder: Architecture


class Conditioner(nnx.Module):
    """The module of a condition. This base class does nothing."""

    def read(self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None) -> Any:
        """The batch's condition, as the methods below take it, or None if it has none."""
        return None

    def features(self, features: Features, condition: Any) -> Features:
        """The features that the bottleneck reads."""
        return features

    def with_dropout(self, condition: Any, key: PRNGKeyArray) -> Any:
        """The condition that the prior and the decoder get in training, after dropout."""
        return condition

    def prior(self, condition: Any) -> DiagonalGaussian | None:
        """The prior that replaces the bottleneck's own, if the condition sets one."""
        return None

    def steering(self, condition: Any, prefix: Prefix) -> Steering:
        return NO_STEERING

    def loss(self, hidden: Hidden, target: Tokens, condition: Any) -> Array | float:
        """What is added to each sentence's -log p in training."""
        return 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Condition(Part):
    kind = "none"

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        return Conditioner()


@dataclasses.dataclass(frozen=True, kw_only=True)
class TagCondition(Condition):
    layer: TagLayer = "roles"
    """Semantic roles, or definition roles."""
    names: tuple[str, ...] = ()
    """The tags that are told apart; all others share one id. None means the layer's usual ones."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.listed)) < len(self.listed):
            raise InputError(f"condition.names must name each tag once, not {list(self.names)}")

    @property
    def listed(self) -> tuple[str, ...]:
        return tuple(map(normalize_tag, self.names or _NAMES[self.layer]))

    @property
    def id_count(self) -> int:
        return _UNLISTED + 1 + len(self.listed)

    def ids(self, tags: WordTags, words: int) -> list[int]:
        if tags is None:
            return [UNKNOWN_TAG] * words
        known = {name: number for number, name in enumerate(self.listed, start=_UNLISTED + 1)}
        return [known.get(normalize_tag(tag), _UNLISTED) for tag in tags]


# The next token may go on with the last word or begin the next; the one after shows a phrase's end.
_WORDS_SEEN = (-1, 0, 1)
_EMBEDDING_GAIN = 0.1


@dataclasses.dataclass(frozen=True, kw_only=True)
class GivenTags(TagCondition):
    """The conditional VAE (Sohn et al. 2015), with a tag for each word as its condition.

    The posterior reads a summary of the tags, and the decoder those of the words around its
    position.
    """

    kind = "given"

    prior: Literal["independent", "dependent"] = "independent"
    """The bottleneck's own, or a Gaussian that is computed from the tags."""
    width: int = bounded(64, least=1, most=65_536)
    dropout: float = bounded(0.1, least=0, most=0.99)
    """The share of sentences whose tags only the encoder gets, so that decoding can do without."""

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        assert starts is not None
        return _TagConditioner(self, sizes, starts, precision, rngs)


class _TagConditioner(Conditioner):
    def __init__(
        self,
        config: GivenTags,
        sizes: ConditionSizes,
        starts: WordStarts,
        precision: Precision,
        rngs: nnx.Rngs,
    ) -> None:
        self.config, self.starts, self.words, width = config, starts, sizes.words, config.width
        dense = functools.partial(Dense, precision=precision, rngs=rngs, bias=False)
        self.tags = Embedding.new(config.id_count, width, scale=1.0, rngs=rngs)
        self.places = Embedding.new(sizes.words, width, scale=1.0, rngs=rngs)
        self.to_features = dense(width, sizes.features, scale=0.01)
        seen, decoder = len(_WORDS_SEEN) * width, sizes.decoder
        self.layers = nnx.List(
            [dense(seen, decoder.width, scale=0.01) for _ in range(decoder.layers)]
        )
        self.readout = dense(seen, decoder.width, scale=0.01)
        if config.prior == "dependent":
            self.to_prior = dense(width, 2 * sizes.latent, scale=0.0, precision="float32")

    def read(
        self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None
    ) -> TagIds | None:
        return batch.roles

    def features(self, features: Features, tags: TagIds | None) -> Features:
        return features if tags is None else features + self.to_features(self._summary(tags))

    def with_dropout(self, tags: TagIds | None, key: PRNGKeyArray) -> TagIds | None:
        if tags is None:
            return None
        return jnp.where(
            jax.random.bernoulli(key, self.config.dropout, (len(tags), 1)), UNKNOWN_TAG, tags
        )

    def prior(self, tags: TagIds | None) -> DiagonalGaussian | None:
        if tags is None or self.config.prior == "independent":
            return None
        return DiagonalGaussian.from_concatenated(self.to_prior(self._summary(tags)))

    def steering(self, tags: TagIds | None, prefix: Prefix) -> Steering:
        known = (
            jnp.full((len(prefix.ids), self.words), UNKNOWN_TAG)
            if tags is None
            else jnp.asarray(tags)
        )
        started = self.starts.count_words(prefix.ids)[:, prefix.at]
        nearby = jnp.concatenate(
            [self.tags(take_by_word(known, started + n)) for n in _WORDS_SEEN], axis=-1
        )
        first, *later = (layer(nearby) for layer in self.layers)
        return Steering(
            offsets=(_EMBEDDING_GAIN * first, *later), readouts=(lambda _: self.readout(nearby),)
        )

    def _summary(self, tags: TagIds) -> Float[Array, "batch width"]:
        """A vector of all the tags: zero if none is known, which leaves the standard prior."""
        real = (jnp.asarray(tags) > UNKNOWN_TAG)[..., None]
        each = self.tags(jnp.asarray(tags)) * (1 + self.places.table[...])
        return jnp.where(real, each, 0).sum(axis=1) / jnp.sqrt(2 * jnp.maximum(real.sum(axis=1), 1))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictedTags(TagCondition):
    """The decoder predicts each word's tag, so the latent must hold it (Carvalho et al. 2023).

    Reconstruction gains weight * sum_w -log p(tag_w), read from the state just before word w.
    """

    kind = "predicted"

    weight: float = bounded(1.0, least=0)

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        assert starts is not None
        head = Dense(sizes.decoder.width, self.id_count, precision=precision, rngs=rngs, scale=0.1)
        return _TagPredictor(self.weight, starts, head)


class _TagPredictor(Conditioner):
    def __init__(self, weight: float, starts: WordStarts, head: Dense) -> None:
        self.weight, self.starts, self.head = weight, starts, head

    def read(
        self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None
    ) -> TagIds | None:
        return batch.roles

    def loss(self, hidden: Hidden, target: Tokens, tags: TagIds | None) -> Array | float:
        if tags is None:
            return 0.0
        ids = jnp.asarray(target.ids)
        wanted = take_by_word(jnp.asarray(tags), self.starts.count_words(ids) - 1)
        logits = self.head(standardize(hidden, 1e-5))
        nll = optax.softmax_cross_entropy_with_integer_labels(logits, wanted)
        counted = target.mask & self.starts(ids) & (wanted > UNKNOWN_TAG)
        return self.weight * jnp.where(counted, nll, 0).sum(axis=1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PromptCondition(Condition):
    """The conditional VAE with a text as its condition (Wang and Wan 2019; Fang et al. 2021).

    The decoder reads the prompt and attends to it. Its mean state sets the prior, and joins the
    encoder's features.
    """

    kind = "prompt"

    column: str = "auto"
    length: int = bounded(40, least=1, most=65_536)
    """The most tokens of a prompt."""
    bidirectional: bool = False
    dropout: float = bounded(0.1, least=0, most=0.99)
    """The share of training sentences that lose their prompt, so that the model can do without."""

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        return _PromptConditioner(self, sizes, rngs)


class _EncodedPrompt(NamedTuple):
    memory: tuple[KeyValues, ...]
    mask: Bool[Array, "batch tokens"]
    summary: Float[Array, "batch embed"]
    """Zero without a prompt, which leaves the standard prior."""


class _PromptConditioner(Conditioner):
    def __init__(self, config: PromptCondition, sizes: ConditionSizes, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs, bias=False)
        self.config = config
        self.to_features = dense(sizes.decoder.width, sizes.features, scale=0.01)
        self.to_prior = dense(sizes.decoder.width, 2 * sizes.latent, scale=0.0)

    def read(
        self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None
    ) -> _EncodedPrompt | None:
        if batch.prompt is None:
            return None
        assert isinstance(decoder, Transformer)
        ids, mask = (
            jnp.maximum(jnp.asarray(batch.prompt) - 1, 0),
            jnp.asarray(batch.prompt) != PADDING_TAG,
        )
        if key is not None:
            mask &= ~jax.random.bernoulli(key, self.config.dropout, (len(ids), 1))
        states = decoder(ids, mask.at[:, 0].set(True), both_ways=self.config.bidirectional)
        memory = tuple(
            x.memory_slots(state) for x, state in zip(decoder.blocks, states, strict=False)
        )
        total = jnp.where(mask[..., None], standardize(states[-1], 1e-5), 0).sum(axis=1)
        return _EncodedPrompt(memory, mask, total / jnp.maximum(mask.sum(axis=1, keepdims=True), 1))

    def features(self, features: Features, prompt: _EncodedPrompt | None) -> Features:
        return features if prompt is None else features + self.to_features(prompt.summary)

    def prior(self, prompt: _EncodedPrompt | None) -> DiagonalGaussian | None:
        return (
            None
            if prompt is None
            else DiagonalGaussian.from_concatenated(self.to_prior(prompt.summary))
        )

    def steering(self, prompt: _EncodedPrompt | None, prefix: Prefix) -> Steering:
        return (
            NO_STEERING
            if prompt is None
            else Steering(memory=prompt.memory, context_mask=prompt.mask)
        )
