"""What makes one transformer differ from another, whatever its family calls it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.settings import Settings, bounded
from lvae_jax.nn.layers import ACTIVATIONS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture(Settings):
    family: str
    vocabulary: int = bounded(1, least=1)
    positions: int = bounded(1, least=1)
    width: int = bounded(1, least=1)
    mlp_width: int = bounded(1, least=1)
    layers: int = bounded(1, least=0)
    heads: int = bounded(1, least=1)
    activation: str
    norm_epsilon: float
    causal: bool
    norm_first: bool
    """Norms come before each sublayer and after the last (GPT-2), or after each sum (BERT)."""
    token_types: int = 0
    pooler: bool = False
    own_head: bool = False
    """Logits use a table of their own instead of the token embeddings."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.activation not in ACTIVATIONS:
            raise unknown("activation", self.activation, ACTIVATIONS)
        if self.width % self.heads:
            raise InputError(f"a width of {self.width} does not divide into {self.heads} heads")

    @property
    def head_width(self) -> int:
        return self.width // self.heads


@dataclasses.dataclass(frozen=True)
class Stored:
    """Where a family's files keep one of our weights."""

    name: str
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Family:
    """How to read one `model_type` of Hugging Face."""

    architecture: Callable[[Any], Architecture]
    """From a transformers config."""
    required: Mapping[str, Any]
    """Config entries whose other values would change the computation."""
    weights: Callable[[Architecture], dict[str, Stored]]
    plain_name: Callable[[str], str]
    """Removes what varies between files from a tensor's name."""
    unused: str
    """A pattern for the tensors that files may hold and we have no use for."""
