"""Terms that keep the `semantic` and the `syntax` group of a latent apart."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.kl import KL
from lvae_jax.models.losses.term import (
    ForwardPass,
    HeadContext,
    Logs,
    Losses,
    LossHead,
    Outputs,
    RowLoss,
)
from lvae_jax.models.syntax import ConditionalLstm, TreeDecoder
from lvae_jax.nn.layers import Dense, unit_rms
from lvae_jax.nn.weights import stop_gradient

Latent = Float[Array, "batch latent"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class SyntaxGroupLoss(RowLoss):
    needs_syntax_group: ClassVar[bool] = True


@dataclasses.dataclass(frozen=True, kw_only=True)
class SyntaxKL(KL):
    kind = "syntax_kl"
    needs_syntax_group: ClassVar[bool] = True

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        value, logs = super().__call__(outputs._replace(kl=outputs.syntax_kl), progress)
        return value, {self.kind: logs["kl"]}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TreeLoss(SyntaxGroupLoss):
    """The syntax encoder's own loss, if it has one."""

    kind = "tree"

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        loss = outputs.average(outputs.tree_loss)
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Paraphrase(SyntaxGroupLoss):
    """-log p of a sentence, given its own `syntax` group and a paraphrase's `semantic` group.

    This and the next two terms are those of VGVAE (Chen et al. 2019).
    """

    kind = "paraphrase"
    needs_paraphrases: ClassVar[bool] = True

    def per_row(self, forward: ForwardPass) -> Losses:
        assert forward.paraphrases is not None
        return forward.nll_with(forward.paraphrases.z)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Discriminative(SyntaxGroupLoss):
    """For both of a pair, max(0, margin - their cosine + that to the nearest non-paraphrase)."""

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
        unrelated = (classes[:, None] != classes) & (outputs.weights > 0)
        nearest = jnp.where(unrelated[:, None, :, None], cosines, -jnp.inf).max(axis=(2, 3))
        own = directions.prod(axis=1).sum(axis=1, keepdims=True)
        loss = outputs.average(jax.nn.relu(self.margin - own + nearest).sum(axis=1))
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordPosition(SyntaxGroupLoss):
    """The mean -log p of each token's position, given that token and the `syntax` group."""

    kind = "word_position"

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _WordPositionHead(context, rngs)


class _WordPositionHead(LossHead):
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class BagOfWords(SyntaxGroupLoss):
    """-log p of the sentence's tokens, in any order, given the `semantic` group."""

    kind = "words"

    weight: float = bounded(0.1, least=0)

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _BagOfWordsHead(context.space.size, context, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adversaries(SyntaxGroupLoss):
    """Adversaries of DSS-VAE (Bao et al. 2019), which learn what each group should not hold.

    They predict the tree from `semantic`, the words from `syntax`, and the sentence from each. The
    groups get their gradients reversed, and scaled by `weight` or `sentence_weight`.
    """

    kind = "adversaries"
    needs_trees: ClassVar[bool] = True

    weight: float = bounded(0.1, least=0)
    sentence_weight: float = bounded(0.02, least=0)
    """At 0 the two adversaries of the sentence, which cost most, are left out."""

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _AdversaryHead(self, context, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        return jnp.stack(list(logs.values())).sum(), logs


def reversed_gradient(z: Latent, factor: float) -> Latent:
    fixed = jax.lax.stop_gradient(z)
    return fixed - factor * (z - fixed)


class _BagOfWordsHead(LossHead):
    def __init__(self, latent: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        self.state = Dense(latent, context.decoder.width, precision="float32", rngs=rngs, scale=0.1)

    def __call__(self, forward: ForwardPass, z: Latent | None = None) -> Losses:
        logits = stop_gradient(forward.decoder.backbone).logits(
            self.state(forward.z if z is None else z)
        )
        logs = jnp.take_along_axis(jax.nn.log_softmax(logits), forward.batch.target.ids, axis=1)
        return -(logs * forward.batch.target.mask).sum(axis=1)


class _SentenceAdversary(nnx.Module):
    def __init__(self, latent: int, width: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.tokens, self.state = (
            dense(context.decoder.width, width),
            dense(width, context.decoder.width),
        )
        self.lstm = ConditionalLstm(latent, width, rngs)

    def __call__(self, forward: ForwardPass, z: Latent) -> Losses:
        ids, mask = jnp.asarray(forward.batch.target.ids), jnp.asarray(forward.batch.target.mask)
        states = self.state(
            self.lstm(z, self.tokens(stop_gradient(forward.decoder.backbone).content(ids)), mask)
        )
        return jnp.where(mask, stop_gradient(forward.decoder.backbone).nll(states, ids), 0).sum(
            axis=1
        )


class _AdversaryHead(LossHead):
    def __init__(self, config: Adversaries, context: HeadContext, rngs: nnx.Rngs) -> None:
        self.config, groups = (
            config,
            {"semantic": context.space.size, "syntax": context.syntax.space.size},
        )
        self.tree = TreeDecoder(context.space.size, context.syntax, rngs)
        self.words = _BagOfWordsHead(context.syntax.space.size, context, rngs)
        wanted = groups.items() if config.sentence_weight else ()
        self.sentences = nnx.Dict(
            {n: _SentenceAdversary(x, context.syntax.width, context, rngs) for n, x in wanted}
        )

    def __call__(self, forward: ForwardPass) -> dict[str, Losses]:
        weight, of_sentences = self.config.weight, self.config.sentence_weight
        found = {
            "tree_from_semantic": self.tree(
                reversed_gradient(forward.z, weight), forward.batch.tree
            ),
            "words_from_syntax": self.words(forward, reversed_gradient(forward.syntax, weight)),
        }
        for name, adversary in self.sentences.items():
            z = reversed_gradient(forward.z if name == "semantic" else forward.syntax, of_sentences)
            found[f"sentence_from_{name}"] = adversary(forward, z)
        return found
