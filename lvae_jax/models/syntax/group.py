"""What every source of a `syntax` group provides."""

import abc
import dataclasses
from typing import ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part, bounded
from lvae_jax.data.trees import FIRST_LABEL, TreeKind, Trees
from lvae_jax.models.bottlenecks.bottleneck import Bottleneck
from lvae_jax.models.bottlenecks.gaussian import Gaussian
from lvae_jax.models.bottlenecks.residual import Residual
from lvae_jax.models.bottlenecks.two_groups import Prior
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Network

Features = Float[Array, "batch features"]
Losses = Float[Array, " batch"]

SPACE = Gaussian(size=64, variance="shared", initial_log_variance=-4)


class SyntaxSizes(NamedTuple):
    features: int
    semantic: int
    max_length: int
    encoder: Architecture
    decoder: Architecture


class SyntaxInputs(NamedTuple):
    """Of the sentence whose form is wanted."""

    features: Features
    trees: Trees | None
    backbone: Network
    """The one that made the features."""


class SyntaxEncoder(nnx.Module):
    width: int

    def __call__(self, given: SyntaxInputs) -> Features:
        raise NotImplementedError

    def loss(
        self, z: Float[Array, "batch syntax"], trees: Trees | None, key: PRNGKeyArray
    ) -> Losses:
        """What teaches it the tree, if it does not read that."""
        return jnp.zeros(len(z))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Syntax(Part):
    """The latent is one group."""

    kind = "none"


@dataclasses.dataclass(frozen=True, kw_only=True)
class SyntaxGroup(Syntax, abc.ABC):
    reads_trees: ClassVar[bool] = False
    """Whenever it encodes."""
    learns_trees: ClassVar[bool] = False

    space: Bottleneck = SPACE
    prior: Prior = "independent"
    width: int = bounded(128, least=1, most=65_536)
    trees: Literal["auto", "constituency", "expression"] = "auto"
    labels: tuple[str, ...] = ()
    """Filled in from the data. All others share one embedding."""
    max_nodes: int = bounded(200, least=1, most=4096)
    paraphrases: float = bounded(0.8, least=0, most=1)
    """In training, how often the `semantic` group comes from a paraphrase, if there is one."""
    exemplars: float = bounded(0.5, least=0, most=1)
    """Likewise for the `syntax` group and another sentence of the same form."""
    meaning_columns: tuple[str, ...] = ()
    """Paraphrases agree in these. Without any, they have the same content words."""
    form_columns: tuple[str, ...] = ("auto",)
    """Sentences of one form agree in these. Without any, they have the same tree."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior == "semantic_first" and not isinstance(self.space, Residual):
            raise InputError("syntax.prior=semantic_first needs syntax.space=residual")

    @property
    def tree_kind(self) -> TreeKind:
        return "expression" if self.trees == "expression" else "constituency"

    @property
    def label_count(self) -> int:
        return FIRST_LABEL + len(self.labels)

    @abc.abstractmethod
    def build(self, sizes: SyntaxSizes, rngs: nnx.Rngs) -> SyntaxEncoder: ...
