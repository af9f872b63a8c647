"""How the next token is chosen, and what a search needs from a decoder."""

import dataclasses
from collections.abc import Callable
from typing import Any

from jaxtyping import Array, Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import Settings, bounded

Step = Callable[
    [Int[Array, " batch"], Int[Array, ""], Any], tuple[Float[Array, "batch vocab"], Any]
]
"""(previous token, its index, cache) to (logits, cache). Cache arrays start with the batch axis."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoding(Settings):
    """Greedy by default. Any of `temperature`, `top_k` and `top_p` turns sampling on."""

    temperature: float | None = bounded(None, least=0)
    top_k: int | None = bounded(None, least=1)
    top_p: float | None = bounded(None, above=0, most=1)
    beams: int = bounded(1, least=1, most=256)
    length_penalty: float = 0.0
    """Beams are ranked by log-probability / length ** length_penalty."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beams > 1 and self.samples:
            raise InputError("beams cannot be combined with temperature, top_k or top_p")

    @property
    def samples(self) -> bool:
        asked = (self.temperature, self.top_k, self.top_p) != (None, None, None)
        return asked and self.temperature != 0
