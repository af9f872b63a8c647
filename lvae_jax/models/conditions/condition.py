"""What every condition provides. The plain one does nothing."""

import dataclasses
from typing import Any, NamedTuple

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part
from lvae_jax.data.example import plain_tag
from lvae_jax.data.tags import UNKNOWN, Layer, WordTags
from lvae_jax.data.tokens import Tokens
from lvae_jax.models.batch import Batch
from lvae_jax.nn.backbones.architecture import Architecture
from lvae_jax.nn.backbones.network import Hidden, Network
from lvae_jax.nn.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import UNSTEERED, Prefix, Steering
from lvae_jax.nn.word_starts import WordStarts
from lvae_jax.semantics.definitions import ROLES as DEFINITION_ROLES

Features = Float[Array, "batch features"]

_MODIFIERS = "ADJ ADV CAU COM DIR DIS EXT GOL LOC MNR MOD NEG PNC PRD PRP TMP"
_NAMES = {
    "roles": (
        *("O", "V", "ARG0", "ARG1", "ARG2", "ARG3", "ARG4", "C-ARG1", "R-ARG0", "R-ARG1"),
        *(f"ARGM-{modifier}" for modifier in _MODIFIERS.split()),
    ),
    "definition": ("O", *DEFINITION_ROLES),
}
_UNLISTED = UNKNOWN + 1


class ConditionSizes(NamedTuple):
    features: int
    latent: int
    words: int
    decoder: Architecture


class Conditioner(nnx.Module):
    def read(self, batch: Batch, decoder: Network, key: PRNGKeyArray | None = None) -> Any:
        """The batch's condition, as the methods below take it, or None if it has none."""
        return None

    def features(self, features: Features, given: Any) -> Features:
        """What the bottleneck reads."""
        return features

    def in_training(self, given: Any, key: PRNGKeyArray) -> Any:
        """The condition that the prior and the decoder get."""
        return given

    def prior(self, given: Any) -> DiagonalGaussian | None:
        """In place of the bottleneck's own."""
        return None

    def steering(self, given: Any, said: Prefix) -> Steering:
        return UNSTEERED

    def loss(self, hidden: Hidden, target: Tokens, given: Any) -> Array | float:
        """What is added to each sentence's -log p in training."""
        return 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Condition(Part):
    kind = "none"

    def build(
        self, sizes: ConditionSizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
    ) -> Conditioner:
        return Conditioner()


@dataclasses.dataclass(frozen=True, kw_only=True)
class OnTags(Condition):
    layer: Layer = "roles"
    """Semantic roles, or definition roles."""
    names: tuple[str, ...] = ()
    """The tags that are told apart; all others share one id. None means the layer's usual ones."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.listed)) < len(self.listed):
            raise InputError(f"condition.names must name each tag once, not {list(self.names)}")

    @property
    def listed(self) -> tuple[str, ...]:
        return tuple(map(plain_tag, self.names or _NAMES[self.layer]))

    @property
    def id_count(self) -> int:
        return _UNLISTED + 1 + len(self.listed)

    def ids(self, tags: WordTags, words: int) -> list[int]:
        if tags is None:
            return [UNKNOWN] * words
        known = {name: number for number, name in enumerate(self.listed, start=_UNLISTED + 1)}
        return [known.get(plain_tag(tag), _UNLISTED) for tag in tags]
