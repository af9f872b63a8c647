"""A latent of three groups: what a sentence means, its grammatical form, and its wording.

The latent does not learn by gradient. So the decoder can be trained on sums and means of vectors,
and trained further, without moving any sentence's vector. It reads the wording through a `Pointer`.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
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
from lvae_jax.nn.distributions import DiagonalGaussian, Mixture, MonteCarloPosterior, Z
from lvae_jax.nn.layers import unit_rms
from lvae_jax.nn.weights import FittedWeight
from lvae_jax.nn.wording import Candidates, WordingCode

FORMS = ("past", "present", "future", "negative", "question", "passive", "plural")
"""Each number of the `form` group is the probability of one of these, scaled."""
PLACE_DECAYS = (1.0, 0.75)
"""The form is read from all the tokens alike, and again with the first ones counting most."""

BLEND_DECODER = "blend_decoder/"
"""Before the path of a trained weight, the path of its fixed copy."""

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
    lexicon: int = bounded(8192, least=1, most=65_536)
    """How many of the text's commonest words the decoder can offer for a meaning that has moved."""
    rewrites: int = bounded(1, least=0, most=64)
    """How many rewrites of each plain clause of the text are trained on."""
    unmoved: float = bounded(0.0, least=0, most=1)
    """A further share of the training sentences that are decoded from their own vector."""
    rehearsal: float = bounded(0.0, least=0, most=8)
    """The fewest rewrites for each training sentence. Built-in English clauses supply the rest.

    A decoder that is fine-tuned on text without plain clauses otherwise forgets how to change them.
    """
    blend_decoder: bool = False
    """Keep a fixed copy of the starting model's decoder layers, for blends and noisy vectors.

    Learning to follow edits exactly makes a decoder of this size worse between sentences.
    """

    def build(self, features: int, states: int, rngs: nnx.Rngs) -> LatentSpace:
        raise InputError(
            "bottleneck=semantic must be the whole latent of an autoencoder; it cannot be one part "
            "of a larger latent"
        )

    def build_in(self, context: BottleneckContext, rngs: nnx.Rngs) -> "SemanticSpace":
        return SemanticSpace(self, context.features, context.decoder.vocabulary, context.end)

    def decoder_width(self, context: BottleneckContext) -> int:
        return context.features + len(FORMS)


class Lexicon(nnx.Module):
    """Common words of one token, each with the encoder's embedding of it less their mean."""

    def __init__(self, size: int, features: int) -> None:
        self.ids = FittedWeight(jnp.zeros(size, jnp.int32))
        self.meanings = FittedWeight(jnp.zeros((size, features)))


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
        self.lexicon = Lexicon(config.lexicon, features)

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
    def knows_forms(self) -> bool:
        """False if the training text had no plain English clause, so that `form` is constant."""
        return bool(np.asarray(self.form_logits[...]).any())

    @property
    def unit(self) -> float:
        """The length of the meaning, whose numbers are of about size 1."""
        return math.sqrt(self.features)

    @property
    def form_unit(self) -> float:
        """The number that stands for a probability of 1."""
        return self.unit * self.config.form_length

    @property
    def token_unit(self) -> float:
        """The length that one token adds to the wording."""
        return self.unit * self.config.token_length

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
            self.form_unit * form,
            self.token_unit * self.code(ids, mask),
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
        code = z[:, self.groups["wording"]] / self.token_unit
        count = min(self.config.candidates, self.code.vocabulary)
        return self.code.candidates(code, self.token_odds[...], count)

    def rough_lengths(self, z: Float[np.ndarray, "rows latent"]) -> Int[np.ndarray, " rows"]:
        """About how many tokens each wording has, since each adds a vector of the same length."""
        squares = np.square(z[:, self.groups["wording"]] / self.token_unit, dtype=np.float64)
        each = self.code.size / self.code.bag_size
        return np.rint(squares.sum(axis=1).clip(max=1e6) / each).astype(int)

    def densities(self, evidence: DiagonalGaussian, z: Z) -> Densities:
        return Densities(MonteCarloPosterior(evidence, z), self._prior)

    def draw_from_prior(self, count: int, key: PRNGKeyArray) -> Z:
        """A draw's wording is noise, so the decoder finds its own words for the meaning."""
        return self._prior.draw(count, key)

    @property
    def _prior(self) -> Mixture:
        parameters = DiagonalGaussian(self.prior_means[...], self.prior_log_variances[...])
        return Mixture(self.prior_logits[...], parameters, lambda gaussian: gaussian)
