"""Terms that tie a latent's attributes to the data's labels, and the decoder to the attributes."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.base.settings import bounded
from lvae_jax.bottlenecks.attributed import Attributed, AttributedSpace, Coded
from lvae_jax.bottlenecks.bottleneck import Bottleneck, LatentSpace, Z
from lvae_jax.bottlenecks.pair import WithContent
from lvae_jax.data.attributes import FREE, Values, label_nll, or_random
from lvae_jax.data.tokens import Tokens
from lvae_jax.distributions.categories import by_variable
from lvae_jax.nn.layers import Dense, Embedding
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.quantizing import straight_through
from lvae_jax.nn.weights import held
from lvae_jax.objectives.term import Logs, Outputs
from lvae_jax.reviewers.review import Reviewed, Reviewer, Seen, Vocabulary

Losses = Float[Array, " batch"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Labels(Reviewed):
    """The cross-entropy of each label that is known, under the latent's own reading of it."""

    kind = "labels"

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        fits = isinstance(bottleneck, Attributed)
        return None if fits else "bottleneck=coded, labelled or dictionary"

    def review(self, seen: Seen) -> Losses:
        assert isinstance(seen.space, AttributedSpace)
        return label_nll(seen.space.logits_in_training(seen.evidence, seen.z), _known(seen))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Control(Reviewed):
    """What the decoder says under random values must show them, and its content (Hu et al. 2017).

    A convolutional reader learns both from real sentences, and is held while it reads those said.
    """

    kind = "control"

    weight: float = bounded(2.0, least=0)
    content_weight: float = bounded(0.1, least=0)
    start: float = bounded(0.3, least=0, most=1)
    """The share of the run in which only the reader learns from this."""
    width: int = bounded(64, least=1, most=65_536)

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        return None if isinstance(bottleneck, Coded) else "bottleneck=coded"

    def build(self, space: LatentSpace, vocabulary: Vocabulary, rngs: nnx.Rngs) -> Reviewer:
        return _Reader(self.width, space, vocabulary, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        of_decoder = self.weight * logs["control"] + self.content_weight * logs["content_kept"]
        return logs["reader"] + (progress >= self.start) * of_decoder, logs


def _known(seen: Seen) -> Values:
    assert isinstance(seen.space, AttributedSpace)
    unknown = jnp.full((len(seen.z), len(seen.space.counts)), FREE)
    return unknown if seen.values is None else seen.values


class _Reader(Reviewer):
    def __init__(
        self, width: int, space: LatentSpace, vocabulary: Vocabulary, rngs: nnx.Rngs
    ) -> None:
        assert isinstance(space, AttributedSpace)
        assert isinstance(space, WithContent)
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.counts, self.end = space.counts, vocabulary.end
        self.tokens = Embedding.new(vocabulary.size, width, scale=0.1, rngs=rngs)
        self.trigrams = dense(3 * width, 2 * width)
        self.values, self.content = (
            dense(2 * width, n) for n in (sum(space.counts), space.content.size)
        )

    def __call__(self, seen: Seen) -> dict[str, Losses]:
        space, target = seen.space, seen.target
        assert isinstance(space, AttributedSpace)
        assert isinstance(space, WithContent)
        z, mean = jax.lax.stop_gradient((seen.z, space.draw(seen.evidence, None)))
        content, real = space.apart(mean)[0], self.tokens(jnp.asarray(target.ids))
        of_real = self._losses(real, jnp.asarray(target.mask), _known(seen), content)

        wanted = or_random(jnp.full_like(_known(seen), FREE), self.counts, seen.key)
        ids = seen.say(moved := space.moved(z, wanted), self.end)
        ended = (ids == self.end).cumsum(axis=1) - (ids == self.end) > 0
        said = Tokens(jnp.where(ended, self.end, ids), ~ended)
        logits = seen.decoder.backbone.logits(seen.decoder.hidden(said, seen.steer(moved)))
        reader = held(self)
        soft = matmul(jax.nn.softmax(logits), reader.tokens.table[...], "float32")
        embedded = straight_through(reader.tokens(jnp.asarray(said.ids)), soft)
        control, kept = reader._losses(embedded, ~ended, wanted, content)
        return {"reader": of_real[0] + of_real[1], "control": control, "content_kept": kept}

    def _losses(
        self,
        embedded: Float[Array, "batch seq width"],
        mask: Bool[Array, "batch seq"],
        values: Values,
        content: Z,
    ) -> tuple[Losses, Losses]:
        padded = jnp.pad(embedded * mask[..., None], ((0, 0), (1, 1), (0, 0)))
        windows = jnp.concatenate([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], axis=-1)
        found = (jax.nn.relu(self.trigrams(windows)) * mask[..., None]).max(axis=1)
        misfit = jnp.square(self.content(found) - content).mean(axis=1)
        return label_nll(by_variable(self.values(found), self.counts), values), misfit
