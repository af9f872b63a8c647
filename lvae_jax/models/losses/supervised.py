"""Terms that tie a latent to the data's labels: its attributes, or its semantic roles."""

import dataclasses
import functools
import re
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Bool, Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import bounded
from lvae_jax.data.attributes import UNSPECIFIED, AttributeIds, fill_randomly, label_nll
from lvae_jax.data.example import Example, role_tags
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.bottlenecks.attributes import (
    AttributeBottleneck,
    AttributeCodes,
    AttributeSpace,
)
from lvae_jax.models.bottlenecks.base import Bottleneck, ContentFactorSpace
from lvae_jax.models.losses.term import (
    ForwardPass,
    HeadContext,
    Logs,
    Losses,
    LossHead,
    Outputs,
    RowLoss,
    SupervisedTerm,
)
from lvae_jax.nn.distributions import Z, split_by_variable
from lvae_jax.nn.layers import Dense, Embedding
from lvae_jax.nn.precision import matmul
from lvae_jax.nn.quantizing import straight_through
from lvae_jax.nn.weights import stop_gradient


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelLoss(RowLoss):
    """The cross-entropy of each label that is known, under the latent's own reading of it."""

    kind = "labels"

    def unmet_requirement(self, bottleneck: Bottleneck) -> str | None:
        fits = isinstance(bottleneck, AttributeBottleneck)
        return None if fits else "bottleneck=coded, labelled or dictionary"

    def per_row(self, forward: ForwardPass) -> Losses:
        assert isinstance(forward.space, AttributeSpace)
        return label_nll(
            forward.space.logits_in_training(forward.evidence, forward.z), _known_values(forward)
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Control(RowLoss):
    """Sentences decoded under random values must show them, and the content (Hu et al. 2017).

    A convolutional reader learns both from real sentences, and is fixed while it reads decoded
    ones.
    """

    kind = "control"

    weight: float = bounded(2.0, least=0)
    content_weight: float = bounded(0.1, least=0)
    start: float = bounded(0.3, least=0, most=1)
    """The share of the run in which only the reader learns from this."""
    width: int = bounded(64, least=1, most=65_536)

    def unmet_requirement(self, bottleneck: Bottleneck) -> str | None:
        return None if isinstance(bottleneck, AttributeCodes) else "bottleneck=coded"

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _AttributeDiscriminator(self.width, context, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        of_decoder = self.weight * logs["control"] + self.content_weight * logs["content_kept"]
        return logs["reader"] + (progress >= self.start) * of_decoder, logs


def _known_values(forward: ForwardPass) -> AttributeIds:
    assert isinstance(forward.space, AttributeSpace)
    unknown = jnp.full((len(forward.z), len(forward.space.counts)), UNSPECIFIED)
    return unknown if forward.batch.attributes is None else forward.batch.attributes


class _AttributeDiscriminator(LossHead):
    def __init__(self, width: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        space = context.space
        assert isinstance(space, AttributeSpace)
        assert isinstance(space, ContentFactorSpace)
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.counts, self.end = space.counts, context.end
        self.tokens = Embedding.new(context.decoder.vocabulary, width, scale=0.1, rngs=rngs)
        self.trigrams = dense(3 * width, 2 * width)
        self.values, self.content = (
            dense(2 * width, n) for n in (sum(space.counts), space.content.size)
        )

    def __call__(self, forward: ForwardPass) -> dict[str, Losses]:
        space, target = forward.space, forward.batch.target
        assert isinstance(space, AttributeSpace)
        assert isinstance(space, ContentFactorSpace)
        z, mean = jax.lax.stop_gradient((forward.z, space.draw(forward.evidence, None)))
        content, real = space.split_latent(mean)[0], self.tokens(jnp.asarray(target.ids))
        of_real = self._losses(real, jnp.asarray(target.mask), _known_values(forward), content)

        wanted = fill_randomly(
            jnp.full_like(_known_values(forward), UNSPECIFIED), self.counts, forward.key
        )
        ids = forward.generate(moved := space.move_to(z, wanted), self.end)
        ended = (ids == self.end).cumsum(axis=1) - (ids == self.end) > 0
        decoded = Tokens(jnp.where(ended, self.end, ids), ~ended)
        logits = forward.decoder.backbone.logits(
            forward.decoder.hidden(decoded, forward.steer(moved))
        )
        reader = stop_gradient(self)
        soft = matmul(jax.nn.softmax(logits), reader.tokens.table[...], "float32")
        embedded = straight_through(reader.tokens(jnp.asarray(decoded.ids)), soft)
        control, kept = reader._losses(embedded, ~ended, wanted, content)
        return {"reader": of_real[0] + of_real[1], "control": control, "content_kept": kept}

    def _losses(
        self,
        embedded: Float[Array, "batch seq width"],
        mask: Bool[Array, "batch seq"],
        values: AttributeIds,
        content: Z,
    ) -> tuple[Losses, Losses]:
        padded = jnp.pad(embedded * mask[..., None], ((0, 0), (1, 1), (0, 0)))
        windows = jnp.concatenate([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], axis=-1)
        found = (jax.nn.relu(self.trigrams(windows)) * mask[..., None]).max(axis=1)
        misfit = jnp.square(self.content(found) - content).mean(axis=1)
        return label_nll(split_by_variable(self.values(found), self.counts), values), misfit


_ROLE = re.compile(r"V|([CR]-)?ARG\S+")


@dataclasses.dataclass(frozen=True, kw_only=True)
class RolePresence(SupervisedTerm):
    """Dimension i of z is the logit of "the sentence has `roles[i]`" (Locatello et al. 2020).

    The loss is the binary cross-entropy, summed over the roles, in nats a sentence.
    """

    kind = "role_presence"
    layer = "roles"

    roles: tuple[str, ...] = ("ARG0", "ARG2", "ARGM-MOD", "ARGM-NEG", "ARGM-LOC", "ARGM-TMP")
    weight: float = bounded(1.0, least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.roles or not all(map(_ROLE.fullmatch, self.roles)):
            raise InputError(f"terms.{self.kind}.roles must be PropBank roles, not {self.roles}")

    @property
    def width(self) -> int:
        return len(self.roles)

    def labels(self, examples: Sequence[Example]) -> Float[np.ndarray, "rows width"]:
        found = (role_tags(example) for example in examples)
        rows = [[x in tags if tags else np.nan for x in self.roles] for tags in found]
        return np.array(rows, np.float32)

    def loss_for_labels(
        self, labels: Float[Array, "batch width"], outputs: Outputs
    ) -> tuple[Float[Array, ""], Logs]:
        logits, known = outputs.z[:, : self.width], ~jnp.isnan(labels)
        losses = optax.sigmoid_binary_cross_entropy(logits, jnp.where(known, labels, 0))
        nll = outputs.average(jnp.where(known, losses, 0).sum(axis=1))
        return self.weight * nll, {self.kind: nll}
