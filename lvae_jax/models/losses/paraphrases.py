"""The losses of VGVAE (Chen et al. 2019)."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.syntax_terms import SyntaxGroupLoss
from lvae_jax.models.losses.term import ForwardPass, HeadContext, Logs, Losses, LossHead, Outputs
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.weights import stop_gradient


@dataclasses.dataclass(frozen=True, kw_only=True)
class Paraphrase(SyntaxGroupLoss):
    """-log p of a sentence, given its own `syntax` group and a paraphrase's `semantic` group."""

    kind = "paraphrase"
    needs_paraphrases: ClassVar[bool] = True

    def per_row(self, forward: ForwardPass) -> Losses:
        assert forward.paraphrases is not None
        return forward.nll_with(forward.paraphrases.drawn)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Discriminative(SyntaxGroupLoss):
    """For both of a pair, max(0, margin - their cosine + that to the batch's nearest stranger)."""

    kind = "discriminative"
    needs_paraphrases: ClassVar[bool] = True

    margin: float = bounded(0.4, least=0, most=2)

    def per_row(self, forward: ForwardPass) -> tuple[Array, Array]:
        """The term does the rest, since it alone sees the whole batch."""
        assert forward.paraphrases is not None
        return forward.paraphrases.means, forward.paraphrases.classes

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        means, classes = outputs.by_term[self.kind]
        directions = unit_rms(means, 1e-12) / means.shape[-1] ** 0.5
        cosines = jnp.einsum("apd,bqd->apbq", directions, directions, precision="highest")
        strangers = (classes[:, None] != classes) & (outputs.weights > 0)
        nearest = jnp.where(strangers[:, None, :, None], cosines, -jnp.inf).max(axis=(2, 3))
        own = directions.prod(axis=1).sum(axis=1, keepdims=True)
        loss = outputs.average(jax.nn.relu(self.margin - own + nearest).sum(axis=1))
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordPosition(SyntaxGroupLoss):
    """The mean -log p of each token's position, given that token and the `syntax` group."""

    kind = "word_position"

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _Positions(context, rngs)


class _Positions(LossHead):
    def __init__(self, context: HeadContext, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.token = dense(context.decoder.width, context.syntax.width)
        self.form = dense(context.syntax.space.size, context.syntax.width, bias=False)
        self.logits = dense(context.syntax.width, context.max_length + 1, scale=0.1)

    def __call__(self, forward: ForwardPass) -> Losses:
        ids, mask = jnp.asarray(forward.batch.target.ids), jnp.asarray(forward.batch.target.mask)
        hidden = (
            self.token(stop_gradient(forward.decoder.backbone).content(ids))
            + self.form(forward.syntax)[:, None]
        )
        logits = self.logits(jax.nn.gelu(hidden))[..., : ids.shape[1]]
        logs = jax.nn.log_softmax(jnp.where(mask[:, None], logits, -1e9))
        return -jnp.where(mask, logs.diagonal(axis1=1, axis2=2), 0).sum(axis=1) / mask.sum(axis=1)
