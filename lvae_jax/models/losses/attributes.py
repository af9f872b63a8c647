"""Terms that tie a latent's attributes to the data's labels, and the decoder to the attributes."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import FREE, Values, label_nll, or_random
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.bottlenecks.attributed import Attributed, AttributedSpace, Coded
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck
from lvae_jax.models.bottlenecks.pair import WithContent
from lvae_jax.models.losses.term import ForwardPass, HeadContext, Logs, LossHead, Outputs, RowLoss
from lvae_jax.nn.distributions.categories import by_variable
from lvae_jax.nn.distributions.density import Z
from lvae_jax.nn.layers import Dense, Embedding
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.quantizing import straight_through
from lvae_jax.nn.weights import stop_gradient

Losses = Float[Array, " batch"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Labels(RowLoss):
    """The cross-entropy of each label that is known, under the latent's own reading of it."""

    kind = "labels"

    def unmet(self, bottleneck: Bottleneck) -> str | None:
        fits = isinstance(bottleneck, Attributed)
        return None if fits else "bottleneck=coded, labelled or dictionary"

    def per_row(self, forward: ForwardPass) -> Losses:
        assert isinstance(forward.space, AttributedSpace)
        return label_nll(
            forward.space.logits_in_training(forward.evidence, forward.z), _known(forward)
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Control(RowLoss):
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

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _Reader(self.width, context, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        of_decoder = self.weight * logs["control"] + self.content_weight * logs["content_kept"]
        return logs["reader"] + (progress >= self.start) * of_decoder, logs


def _known(forward: ForwardPass) -> Values:
    assert isinstance(forward.space, AttributedSpace)
    unknown = jnp.full((len(forward.z), len(forward.space.counts)), FREE)
    return unknown if forward.batch.attributes is None else forward.batch.attributes


class _Reader(LossHead):
    def __init__(self, width: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        space = context.space
        assert isinstance(space, AttributedSpace)
        assert isinstance(space, WithContent)
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.counts, self.end = space.counts, context.end
        self.tokens = Embedding.new(context.decoder.vocabulary, width, scale=0.1, rngs=rngs)
        self.trigrams = dense(3 * width, 2 * width)
        self.values, self.content = (
            dense(2 * width, n) for n in (sum(space.counts), space.content.size)
        )

    def __call__(self, forward: ForwardPass) -> dict[str, Losses]:
        space, target = forward.space, forward.batch.target
        assert isinstance(space, AttributedSpace)
        assert isinstance(space, WithContent)
        z, mean = jax.lax.stop_gradient((forward.z, space.draw(forward.evidence, None)))
        content, real = space.apart(mean)[0], self.tokens(jnp.asarray(target.ids))
        of_real = self._losses(real, jnp.asarray(target.mask), _known(forward), content)

        wanted = or_random(jnp.full_like(_known(forward), FREE), self.counts, forward.key)
        ids = forward.generate(moved := space.moved(z, wanted), self.end)
        ended = (ids == self.end).cumsum(axis=1) - (ids == self.end) > 0
        said = Tokens(jnp.where(ended, self.end, ids), ~ended)
        logits = forward.decoder.backbone.logits(forward.decoder.hidden(said, forward.steer(moved)))
        reader = stop_gradient(self)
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
