"""The losses of DSS-VAE (Bao et al. 2019): what each group should tell, and what it should not."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from lvae_jax.base.settings import bounded
from lvae_jax.nn.layers import Dense
from lvae_jax.objectives.term import Logs
from lvae_jax.syntax.group import Losses, Sizes, SyntaxGroup
from lvae_jax.syntax.recurrent import TreeDecoder, Unroller
from lvae_jax.syntax.terms import Judge, Latent, Passed, Separating, SplitOutputs


@dataclasses.dataclass(frozen=True, kw_only=True)
class Words(Separating):
    """-log p of the sentence's tokens, in any order, given the `semantic` group."""

    kind = "words"

    weight: float = bounded(0.1, least=0)

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        return _Bag(sizes.semantic, sizes, rngs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Adversaries(Separating):
    """They learn the tree from `semantic`, the words from `syntax`, and the sentence from each.

    The groups get their gradients reversed, and scaled by `weight` or `sentence_weight`.
    """

    kind = "adversaries"
    needs_trees: ClassVar[bool] = True

    weight: float = bounded(0.1, least=0)
    sentence_weight: float = bounded(0.02, least=0)
    """At 0 those two adversaries, which cost most, are left out."""

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        return _Adversaries(self, syntax, sizes, rngs)

    def __call__(self, outputs: SplitOutputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        logs = {name: outputs.average(x) for name, x in outputs.by_term[self.kind].items()}
        return jnp.stack(list(logs.values())).sum(), logs


def reversed_gradient(z: Latent, factor: float) -> Latent:
    held = jax.lax.stop_gradient(z)
    return held - factor * (z - held)


class _Bag(Judge):
    def __init__(self, latent: int, sizes: Sizes, rngs: nnx.Rngs) -> None:
        self.state = Dense(latent, sizes.decoder.width, precision="float32", rngs=rngs, scale=0.1)

    def __call__(self, passed: Passed, z: Latent | None = None) -> Losses:
        logits = passed.decoder.logits(self.state(passed.semantic if z is None else z))
        logs = jnp.take_along_axis(jax.nn.log_softmax(logits), passed.target.ids, axis=1)
        return -(logs * passed.target.mask).sum(axis=1)


class _Sentence(nnx.Module):
    def __init__(self, latent: int, width: int, sizes: Sizes, rngs: nnx.Rngs) -> None:
        dense = functools.partial(Dense, precision="float32", rngs=rngs)
        self.tokens, self.state = (
            dense(sizes.decoder.width, width),
            dense(width, sizes.decoder.width),
        )
        self.lstm = Unroller(latent, width, rngs)

    def __call__(self, passed: Passed, z: Latent) -> Losses:
        ids, mask = jnp.asarray(passed.target.ids), jnp.asarray(passed.target.mask)
        states = self.state(self.lstm(z, self.tokens(passed.decoder.content(ids)), mask))
        return jnp.where(mask, passed.decoder.nll(states, ids), 0).sum(axis=1)


class _Adversaries(Judge):
    def __init__(
        self, config: Adversaries, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs
    ) -> None:
        self.config, groups = config, {"semantic": sizes.semantic, "syntax": syntax.space.size}
        self.tree = TreeDecoder(sizes.semantic, syntax, rngs)
        self.words = _Bag(syntax.space.size, sizes, rngs)
        wanted = groups.items() if config.sentence_weight else ()
        self.sentences = nnx.Dict({n: _Sentence(x, syntax.width, sizes, rngs) for n, x in wanted})

    def __call__(self, passed: Passed) -> dict[str, Losses]:
        weight, of_sentences = self.config.weight, self.config.sentence_weight
        found = {
            "tree_from_semantic": self.tree(
                reversed_gradient(passed.semantic, weight), passed.trees
            ),
            "words_from_syntax": self.words(passed, reversed_gradient(passed.syntax, weight)),
        }
        for name, adversary in self.sentences.items():
            z = reversed_gradient(getattr(passed, name), of_sentences)
            found[f"sentence_from_{name}"] = adversary(passed, z)
        return found
