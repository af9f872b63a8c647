"""What the terms of a latent with two groups are given, and the two that every such model has."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from flax import nnx
from jaxtyping import Array, Float, Int

from lvae_jax.backbones.network import Network
from lvae_jax.base.settings import bounded
from lvae_jax.data.tokens import Tokens
from lvae_jax.data.trees import Trees
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.objectives.kl import KL
from lvae_jax.objectives.term import ByRows, Logs, Term, weighted_mean
from lvae_jax.syntax.group import Losses, Sizes, SyntaxGroup

Latent = Float[Array, "batch latent"]


class SplitOutputs(NamedTuple):
    """As `Outputs`, but `kl` is the `semantic` group's alone."""

    posterior: DiagonalGaussian
    z: Latent
    kl: Latent
    nll: Losses
    tokens: Losses
    weights: Losses
    syntax_kl: Latent
    tree_loss: Losses
    by_term: dict[str, Any]
    """What each `Separating` term's network found, for each row."""

    def average(self, values: Float[Array, "batch ..."]) -> Float[Array, "..."]:
        return weighted_mean(values, self.weights)


class Paraphrases(NamedTuple):
    """The `semantic` groups of each sentence and of a paraphrase, or of itself if it has none."""

    means: Float[Array, "batch 2 semantic"]
    drawn: Latent
    """The paraphrase's."""
    classes: Int[Array, " batch"]


class Passed(NamedTuple):
    """A batch, as far as it has come."""

    semantic: Latent
    syntax: Latent
    target: Tokens
    trees: Trees | None
    paraphrases: Paraphrases | None
    decoder: Network
    """It takes no gradient here."""
    nll_with: Callable[[Latent], Losses]
    """The target's, under another `semantic` group."""


class Judge(nnx.Module):
    def __call__(self, passed: Passed) -> Any:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class OfTwoGroups(Term):
    """It needs a `syntax` group."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SyntaxKL(KL, OfTwoGroups):
    kind = "syntax_kl"

    def __call__(self, outputs: Any, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        value, logs = super().__call__(outputs._replace(kl=outputs.syntax_kl), progress)
        return value, {self.kind: logs["kl"]}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TreeLoss(OfTwoGroups):
    """The syntax encoder's own loss, if it has one."""

    kind = "tree"

    weight: float = bounded(1.0, least=0)

    def __call__(self, outputs: SplitOutputs, progress: Float[Array, ""]) -> tuple[Array, Logs]:
        loss = outputs.average(outputs.tree_loss)
        return self.weight * loss, {self.kind: loss}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Separating(ByRows, OfTwoGroups):
    """A term with a network of its own."""

    needs_trees: ClassVar[bool] = False
    needs_paraphrases: ClassVar[bool] = False

    def build(self, syntax: SyntaxGroup, sizes: Sizes, rngs: nnx.Rngs) -> Judge:
        raise NotImplementedError
