"""The two terms that every latent with a syntax group has."""

import dataclasses
from typing import ClassVar

from jaxtyping import Array, Float

from lvae_jax.models.losses.kl import KL
from lvae_jax.models.losses.term import Logs, Outputs, RowLoss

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
