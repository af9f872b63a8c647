"""A latent of three groups: what a sentence means, its grammatical form, and its wording.

The latent does not learn by gradient. So the decoder can be trained on sums and means of vectors,
and trained further, without moving any sentence's vector. It reads the wording through a `Pointer`.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.models.batch import Batch, Blend
from lvae_jax.models.bottlenecks.base import (
    Bottleneck,
    BottleneckContext,
    Densities,
    Embed,
    LatentSpace,
)
from lvae_jax.nn.backbones.network import Hidden
from lvae_jax.nn.distributions import DiagonalGaussian, Mixture, MonteCarloPosterior, Z
from lvae_jax.nn.layers import Dense, standardize, unit_rms
from lvae_jax.nn.precision import contract
from lvae_jax.nn.steering import Boosts, Prefix, Steering
from lvae_jax.nn.weights import FittedWeight
from lvae_jax.nn.wording import Candidates, WordingCode, pair_weight

FORMS = ("past", "present", "future", "negative", "question", "passive", "plural")
"""Each number of the `form` group is the probability of one of these, scaled."""
PLACE_DECAYS = (1.0, 0.75)
"""The form is read from all the tokens alike, and again with the first ones counting most."""

_LEAST_WORDING = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Semantic(Bottleneck):
    kind = "semantic"
    reads_target: ClassVar[bool] = True

    size: int = bounded(1024, least=1, most=65_536)
    """The encoder's width for the meaning, 7 for the form, and the rest for the wording."""
    form_length: float = bounded(0.1, above=0)
    token_length: float = bounded(0.07, above=0)
    """The length that a form, or a token, adds. The meaning has length 1, and rules the cosine."""
    deviation: float = bounded(0.002, above=0)
    """The posterior's standard deviation in each dimension."""
    components: int = bounded(256, least=1, most=4096)
    """How many Gaussians the prior has. It is a mixture that is fitted to the training text."""
    candidates: int = bounded(64, least=1, most=1024)
    """The most different tokens that the decoder recovers from the wording."""

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        raise InputError("bottleneck=semantic must be the whole latent of an autoencoder")

    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> "SemanticSpace":
        return SemanticSpace(self, context.features, context.decoder.vocabulary, context.end)

    def decoder_width(self, context: BottleneckContext) -> int:
        return context.features + len(FORMS)


class SemanticSpace(LatentSpace):
    def __init__(self, config: Semantic, features: int, vocabulary: int, end: int) -> None:
        self.config, self.size, self.features = config, config.size, features
        if config.size < (least := features + len(FORMS) + _LEAST_WORDING):
            raise InputError(
                f"bottleneck.size must be at least {least} for an encoder of width {features}, "
                f"not {config.size}"
            )
        self.code = WordingCode(config.size - features - len(FORMS), vocabulary, end)
        self.token_odds = FittedWeight(jnp.zeros(vocabulary))
        self.form_logits = FittedWeight(jnp.zeros((vocabulary, len(PLACE_DECAYS), len(FORMS))))
        self.form_bias = FittedWeight(jnp.zeros(len(FORMS)))
        self.prior_logits = FittedWeight(jnp.zeros(config.components))
        self.prior_means = FittedWeight(jnp.zeros((config.components, config.size)))
        self.prior_log_variances = FittedWeight(jnp.zeros((config.components, config.size)))

    @property
    def groups(self) -> dict[str, slice]:
        return {
            "meaning": slice(0, self.features),
            "form": slice(self.features, self.width),
            "wording": slice(self.width, self.size),
        }

    @property
    def width(self) -> int:
        return self.features + len(FORMS)

    @property
    def unit(self) -> float:
        """The length of the meaning, whose numbers are of about size 1."""
        return math.sqrt(self.features)

    @property
    def has_gaussian_posterior(self) -> bool:
        return True

    def read(self, features: Callable[[], Array], batch: Batch, embed: Embed) -> Z:
        return self.vectors(features(), *map(jnp.asarray, batch.target[:2]))

    def blend_evidence(
        self, features: Float[Array, "batch sentences features"], blend: Blend
    ) -> DiagonalGaussian:
        each = self.vectors(features, blend.ids, blend.mask)
        return self.evidence((blend.shares * each).sum(axis=1) + blend.shift)

    def vectors(
        self,
        features: Float[Array, "*batch features"],
        ids: Int[Array, "*batch seq"],
        mask: Bool[Array, "*batch seq"],
    ) -> Z:
        """The latents, from the encoder's features and the decoder's tokens."""
        decays = jnp.asarray(PLACE_DECAYS) ** jnp.arange(ids.shape[-1])[:, None]
        logits = self.form_logits[...][ids] * (mask[..., None] * decays)[..., None]
        form = jax.nn.sigmoid(logits.sum(axis=(-3, -2)) + self.form_bias[...])
        groups = (
            unit_rms(features, 1e-12),
            self.unit * self.config.form_length * form,
            self.unit * self.config.token_length * self.code(ids, mask),
        )
        return jnp.concatenate(groups, axis=-1)

    def evidence(self, features: Z) -> DiagonalGaussian:
        """Puts a fixed variance around the features, which are already the `vectors`."""
        log_variance = 2 * math.log(self.config.deviation)
        return DiagonalGaussian(features, jnp.full_like(features, log_variance))

    def draw(self, evidence: DiagonalGaussian, key: PRNGKeyArray | None) -> Z:
        return evidence.mean if key is None else evidence.sample(key)

    def decoder_input(self, z: Z) -> Z:
        """The meaning and the form, no larger than training has shown them."""
        meaning, form = z[:, self.groups["meaning"]], z[:, self.groups["form"]]
        meaning *= jax.lax.rsqrt(jnp.maximum(jnp.square(meaning).mean(axis=1, keepdims=True), 1))
        return jnp.concatenate([meaning, jnp.clip(form, -4, 4)], axis=1)

    def candidates(self, z: Z) -> Candidates:
        code = z[:, self.groups["wording"]] / (self.unit * self.config.token_length)
        count = min(self.config.candidates, self.code.vocabulary)
        return self.code.candidates(code, self.token_odds[...], count)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(MonteCarloPosterior(evidence, z), self._prior)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        """A draw's wording is noise, so the decoder finds its own words for the meaning."""
        return self._prior.draw(count, key)

    @property
    def _prior(self) -> Mixture:
        parameters = DiagonalGaussian(self.prior_means[...], self.prior_log_variances[...])
        return Mixture(self.prior_logits[...], parameters, lambda gaussian: gaussian)


INFLECTIONS = 6
"""The most other forms of a token that it can be written as."""

_EMBED, _HIDDEN, _FEATURES, _TOTALS = 96, 48, 16, 6
_GAIN = 6.0  # a rare name needs a boost of 20 nats, which new layers would take long to reach

PerCandidate = Float[Array, "batch seq candidates"]
_einsum = functools.partial(contract, precision="float32")


class PointerInputs(NamedTuple):
    """All about a latent's candidates that stays the same along the sentence."""

    found: Candidates
    embeddings: Float[Array, "batch candidates embed"]
    same_lemma: Float[Array, "batch candidates candidates"]
    form: Float[Array, "batch forms"]


class PointerFeatures(NamedTuple):
    of_each: Float[Array, "batch seq candidates features"]
    totals: Float[Array, "batch seq totals"]
    left: PerCandidate
    """The weight that is still to be written."""
    following: PerCandidate
    """The weight of the pair that the last token would make with it."""


class Pointer(nnx.Module):
    """A pointer (Vinyals et al. 2015) from the decoder to the tokens that a wording code holds.

    At each position a small network scores each candidate: has it been used, does it follow the
    last token, does it suit the sentence? One score raises the candidate itself, and another its
    inflections, so that "walks" in the code can be written as "walked".
    """

    def __init__(
        self, vocabulary: int, width: int, forms: int, latent: int, end: int, rngs: nnx.Rngs
    ) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.end = end
        self.lemmas = FittedWeight(jnp.zeros(vocabulary, jnp.int32))
        self.inflections = FittedWeight(jnp.zeros((vocabulary, INFLECTIONS), jnp.int32))
        self.embed = dense(width + 1, _EMBED)
        self.summarise = dense(2 * _EMBED + _TOTALS + forms, latent, scale=0.3, bias=False)
        self.query = dense(width, 2 * _EMBED, scale=0.1)
        self.from_state = dense(width + _TOTALS + forms, _HIDDEN, scale=0.5)
        self.from_token = dense(_EMBED, _HIDDEN, scale=0.5, bias=False)
        self.from_clues = dense(_FEATURES, _HIDDEN, scale=2.0, bias=False)
        self.mix = dense(_HIDDEN, _HIDDEN)
        self.score = dense(2 * _HIDDEN, 2, scale=0.1)

    def prepare(
        self,
        found: Candidates,
        embeddings: Hidden,
        odds: Float[Array, "batch candidates"],
        form: Float[Array, "batch forms"],
    ) -> PointerInputs:
        read = jnp.concatenate([unit_rms(embeddings, 1e-8), odds[..., None] + 5], axis=-1)
        lemmas = self.lemmas[...][found.ids]
        found = found._replace(weights=found.weights.clip(0, 8), pairs=found.pairs.clip(-2, 4))
        same = (lemmas[:, :, None] == lemmas[:, None]).astype(jnp.float32)
        return PointerInputs(found, unit_rms(self.embed(read), 1e-8), same, form)

    def remaining(
        self, z: Float[Array, "batch latent"], inputs: PointerInputs, prefix: Prefix
    ) -> tuple[Float[Array, "batch seq latent"], Steering]:
        """As `LatentSpace.remaining`: z with a summary of the tokens left, and the boosts."""
        features = self.features(inputs, prefix)
        boosts = functools.partial(self.boosts, inputs, features)
        return z[:, None] + self.summary(inputs, features), Steering(boosts=boosts)

    def features(self, inputs: PointerInputs, prefix: Prefix) -> PointerFeatures:
        ids, weights, pairs, noise = inputs.found
        tokens, places = prefix.ids.at[:, 0].set(self.end), jnp.arange(prefix.ids.shape[1])
        lemmas = self.lemmas[...]
        is_own = (tokens[:, :, None] == ids[:, None]).astype(jnp.float32)
        is_same_lemma = (lemmas[tokens][:, :, None] == lemmas[ids][:, None]).astype(jnp.float32)
        written = ((places > 0) & (places <= prefix.at[:, None])).astype(jnp.float32)
        own_used, lemma_used = (_einsum("tl,blk->btk", written, x) for x in (is_own, is_same_lemma))
        lemma_weights = _einsum("bk,bkj->bj", weights, inputs.same_lemma)[:, None]
        own_left, lemma_left = weights[:, None] - own_used, lemma_weights - lemma_used
        left = jnp.minimum(weights[:, None], lemma_left).clip(0, 2)

        def unused(matches: Array, names: Array) -> PerCandidate:
            """The pairs that begin with the last token, less those that have been used."""
            again = (names[:, prefix.at, None] == names[:, None]) & (places < prefix.at[:, None])
            used = _einsum("btl,blk->btk", again * pair_weight(places), jnp.roll(matches, -1, 1))
            own = pairs if matches is is_own else _einsum("bik,bkj->bij", pairs, inputs.same_lemma)
            return _einsum("bti,bik->btk", matches[:, prefix.at], own) - used

        own_pair, lemma_pair = unused(is_own, tokens), unused(is_same_lemma, lemmas[tokens])
        best, next_weight = own_pair.max(axis=-1, keepdims=True), pair_weight(prefix.at)[:, None]
        is_end = (ids == self.end)[:, None]
        done = jnp.maximum(lemma_used.clip(max=1), is_end)
        arriving = pairs.sum(axis=1)[:, None]
        after_done = _einsum("bti,bik->btk", done, pairs)
        each = (
            weights[:, None].clip(max=3),
            own_left.clip(-1, 2),
            lemma_left.clip(-1, 2),
            left.clip(max=1),
            lemma_used.clip(max=1),
            own_pair.clip(-1, 2),
            lemma_pair.clip(-1, 2),
            jnp.exp(-jnp.square((own_pair - next_weight).clip(-0.03, 0.03) / 0.006)),
            jnp.tanh(40 * (best - own_pair)),
            jnp.tanh(30 * (arriving / (weights[:, None] + 1e-3) - next_weight)),
            after_done.clip(-1, 2),
            (arriving - after_done).clip(-1, 2),
            pairs.sum(axis=2)[:, None].clip(-1, 2),
            _einsum("bti,bik->btk", lemma_pair.clip(0, 1), pairs).clip(-1, 2),
            _einsum("bi,bik->bk", is_end[:, 0], pairs)[:, None].clip(-1, 2),
            is_end,
        )
        total = weights.sum(axis=1)[:, None]
        totals = (
            jnp.log1p(left.sum(axis=-1)),
            jnp.log1p(total) / 2,
            2 * left.sum(axis=-1) / (total + 1),
            2 * (weights * weights.clip(max=1)).sum(axis=1)[:, None] / (total + 0.1),
            jnp.log(noise.clip(1e-4, 1))[:, None] / 4 + 1,
            2 * best[..., 0].clip(0, 1),
        )
        return PointerFeatures(
            jnp.stack(jnp.broadcast_arrays(*each), axis=-1),
            jnp.stack(jnp.broadcast_arrays(*totals), axis=-1),
            left,
            lemma_pair.clip(0, 1),
        )

    def summary(
        self, inputs: PointerInputs, features: PointerFeatures
    ) -> Float[Array, "batch seq latent"]:
        """For the decoder's layers, a summary of the next token and of all that are left."""
        left = features.left * jax.lax.rsqrt(1 + features.left.sum(axis=-1, keepdims=True))
        tokens = (_einsum("btk,bke->bte", x, inputs.embeddings) for x in (features.following, left))
        return self.summarise(
            jnp.concatenate([*tokens, 3 * _sentence_features(inputs, features)], axis=-1)
        )

    def boosts(self, inputs: PointerInputs, features: PointerFeatures, hidden: Hidden) -> Boosts:
        state = standardize(jnp.arcsinh(hidden), 1e-6)  # a few of GPT-2's numbers dwarf the rest
        context = self.from_state(
            jnp.concatenate([state, 4 * _sentence_features(inputs, features)], axis=-1)
        )
        first = jax.nn.relu(
            self.from_clues(features.of_each)
            + context[:, :, None]
            + self.from_token(inputs.embeddings)[:, None]
        )
        scores = self.score(jnp.concatenate([first, jax.nn.relu(self.mix(first))], axis=-1))
        queries = self.query(state).reshape(*state.shape[:2], 2, _EMBED) / _EMBED**0.5
        scores = _GAIN * scores + _einsum("btse,bke->btks", queries, inputs.embeddings)
        # Before any training, a token that is left and comes next is already favoured.
        left_bonus = 4 * jnp.log(features.left.clip(0.01, 1))
        own, inflected = jnp.moveaxis(
            scores + (left_bonus + 8 * features.following)[..., None], -1, 0
        )
        ids = inputs.found.ids
        others: Int[Array, "batch candidates forms"] = self.inflections[...][ids]
        inflected = jnp.where((others != ids[..., None])[:, None], inflected[..., None], -1e4)
        return Boosts(
            jnp.concatenate([ids, others.reshape(len(ids), -1)], axis=1),
            jnp.concatenate([own + 6, inflected.reshape(*own.shape[:2], -1)], axis=-1),
        )


def _sentence_features(
    inputs: PointerInputs, features: PointerFeatures
) -> Float[Array, "batch seq overall"]:
    form = jnp.repeat(inputs.form[:, None], features.totals.shape[1], axis=1)
    return jnp.concatenate([features.totals, form], axis=-1)
