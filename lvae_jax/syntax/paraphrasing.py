"""The losses of VGVAE (Chen et al. 2019)."""

import dataclasses
import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.objectives.term import Logs
from lvae_jax.syntax.group import Losses, Sizes, SyntaxGroup
from lvae_jax.syntax.terms import Judge, Passed, Separating, SplitOutputs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Paraphrase(Separating):
    """-log p of a sentence, given its own `syntax` group and a paraphrase's `semantic` group."""

    kind = "paraphrase"
    needs_paraphrases: ClassVar[bool] = True

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        return _Paraphrase()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Discriminative(Separating):
    """For both of a pair, max(0, margin - their cosine + that to the batch's nearest stranger)."""

    kind = "discriminative"
    needs_paraphrases: ClassVar[bool] = True

    margin: float = bounded(0.4, least=0, most=2)

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        return _Pairs()

    def __call__(self, outputs: SplitOutputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        means, classes = outputs.by_term[self.kind]
        directions = unit_rms(means, 1e-12) / means.shape[-1] ** 0.5
        cosines = jnp.einsum("apd,bqd->apbq", directions, directions, precision="highest")
        strangers = (classes[:, None] != classes) & (outputs.weights > 0)
        nearest = jnp.where(strangers[:, None, :, None], cosines, -jnp.inf).max(axis=(2, 3))
        own = directions.prod(axis=1).sum(axis=1, keepdims=True)
        loss = outputs.average(jax.nn.relu(self.margin - own + nearest).sum(axis=1))
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordPosition(Separating):
    """The mean -log p of each token's position, given that token and the `syntax` group."""

    kind = "word_position"

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        return _Positions(syntax, sizes, rngs)


class _Paraphrase(Judge):
    def __call__(self, passed: Passed) -> Losses:
        assert passed.paraphrases is not None
        return passed.nll_with(passed.paraphrases.drawn)


class _Pairs(Judge):
    """The term does the rest, since it alone sees the whole batch."""

    def __call__(self, passed: Passed) -> Any:
        assert passed.paraphrases is not None
        return passed.paraphrases.means, passed.paraphrases.classes


class _Positions(Judge):
    def __init__(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.token = dense(sizes.decoder.width, syntax.width)
        self.form = dense(syntax.space.size, syntax.width, bias=False)
        self.logits = dense(syntax.width, sizes.max_length + 1, scale=0.1)

    def __call__(self, passed: Passed) -> Losses:
        ids, mask = jnp.asarray(passed.target.ids), jnp.asarray(passed.target.mask)
        hidden = self.token(passed.decoder.content(ids)) + self.form(passed.syntax)[:, None]
        logits = self.logits(jax.nn.gelu(hidden))[..., : ids.shape[1]]
        logs = jax.nn.log_softmax(jnp.where(mask[:, None], logits, -1e9))
        return -jnp.where(mask, logs.diagonal(axis1=1, axis2=2), 0).sum(axis=1) / mask.sum(axis=1)
