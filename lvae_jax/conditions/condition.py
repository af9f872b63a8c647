"""What every condition provides. The plain one does nothing."""

import dataclasses
from typing import Any, NamedTuple

from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from lvae_jax.backbones.architecture import Architecture
from lvae_jax.backbones.network import Hidden, Network
from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Part
from lvae_jax.data.example import plain_tag
from lvae_jax.data.tags import UNKNOWN, Layer, TagIds, WordTags
from lvae_jax.data.tokens import Tokens
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.nn.precision import Precision
from lvae_jax.nn.steering import UNSTEERED, Said, Steering
from lvae_jax.nn.word_starts import WordStarts
from lvae_jax.semantics.definitions.definition import ROLES as DEFINITION_ROLES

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


class Sizes(NamedTuple):
    features: int
    latent: int
    words: int
    decoder: Architecture


class Conditioner(nnx.Module):
    def read(self, tags: Any, decoder: Network, key: PRNGKeyArray | None = None) -> Any:
        """The tags as the methods below take them. Given its own result, it returns that."""
        return tags

    def features(self, features: Features, tags: Any) -> Features:
        """What the bottleneck reads."""
        return features

    def in_training(self, tags: TagIds | None, key: PRNGKeyArray) -> TagIds | None:
        """The tags that the prior and the decoder get."""
        return tags

    def prior(self, tags: Any) -> DiagonalGaussian | None:
        """In place of the bottleneck's own."""
        return None

    def steering(self, tags: Any, said: Said) -> Steering:
        return UNSTEERED

    def loss(self, hidden: Hidden, target: Tokens, tags: TagIds | None) -> Array | float:
        """What is added to each sentence's -log p in training."""
        return 0.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Condition(Part):
    kind = "none"

    def build(
        self, sizes: Sizes, starts: WordStarts | None, precision: Precision, rngs: nnx.Rngs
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
