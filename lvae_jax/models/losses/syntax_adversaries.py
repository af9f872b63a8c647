"""The losses of DSS-VAE (Bao et al. 2019): what each group should tell, and what it should not."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.models.losses.syntax_terms import Latent, SyntaxGroupLoss
from lvae_jax.models.losses.term import ForwardPass, HeadContext, Logs, Losses, LossHead, Outputs
from lvae_jax.models.syntax.recurrent import TreeDecoder, Unroller
from lvae_jax.nn.layers import Dense
from lvae_jax.nn.weights import stop_gradient


@dataclasses.dataclass(frozen=True, kw_only=True)
class Words(SyntaxGroupLoss):
    """-log p of the sentence's tokens, in any order, given the `semantic` group."""

    kind = "words"

    weight: float = bounded(0.1, least=0)

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _Bag(context.space.size, context, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adversaries(SyntaxGroupLoss):
    """They learn the tree from `semantic`, the words from `syntax`, and the sentence from each.

    The groups get their gradients reversed, and scaled by `weight` or `sentence_weight`.
    """

    kind = "adversaries"
    needs_trees: ClassVar[bool] = True

    weight: float = bounded(0.1, least=0)
    sentence_weight: float = bounded(0.02, least=0)
    """At 0 those two adversaries, which cost most, are left out."""

    def build(self, context: HeadContext, rngs: nnx.Rngs) -> LossHead:
        return _Adversaries(self, context, rngs)

    def __call__(self, outputs: Outputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        return jnp.stack(list(logs.values())).sum(), logs


def reversed_gradient(z: Latent, factor: float) -> Latent:
    held = jax.lax.stop_gradient(z)
    return held - factor * (z - held)


class _Bag(LossHead):
    def __init__(self, latent: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        self.state = Dense(latent, context.decoder.width, precision="float32", rngs=rngs, scale=0.1)

    def __call__(self, forward: ForwardPass, z: Latent | None = None) -> Losses:
        logits = stop_gradient(forward.decoder.backbone).logits(
            self.state(forward.z if z is None else z)
        )
        logs = jnp.take_along_axis(jax.nn.log_softmax(logits), forward.batch.target.ids, axis=1)
        return -(logs * forward.batch.target.mask).sum(axis=1)


class _Sentence(nnx.Module):
    def __init__(self, latent: int, width: int, context: HeadContext, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.tokens, self.state = (
            dense(context.decoder.width, width),
            dense(width, context.decoder.width),
        )
        self.lstm = Unroller(latent, width, rngs)

    def __call__(self, forward: ForwardPass, z: Latent) -> Losses:
        ids, mask = jnp.asarray(forward.batch.target.ids), jnp.asarray(forward.batch.target.mask)
        states = self.state(
            self.lstm(z, self.tokens(stop_gradient(forward.decoder.backbone).content(ids)), mask)
        )
        return jnp.where(mask, stop_gradient(forward.decoder.backbone).nll(states, ids), 0).sum(
            axis=1
        )


class _Adversaries(LossHead):
    def __init__(self, config: Adversaries, context: HeadContext, rngs: nnx.Rngs) -> None:
        self.config, groups = (
            config,
            {"semantic": context.space.size, "syntax": context.syntax.space.size},
        )
        self.tree = TreeDecoder(context.space.size, context.syntax, rngs)
        self.words = _Bag(context.syntax.space.size, context, rngs)
        wanted = groups.items() if config.sentence_weight else ()
        self.sentences = nnx.Dict(
            {n: _Sentence(x, context.syntax.width, context, rngs) for n, x in wanted}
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
