"""The two methods that a probe needs of any model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError


class Codec(Protocol):
    def encode(self, texts: Sequence[str], /) -> Float[np.ndarray, "batch latent"]: ...

    def decode(self, z: Float[np.ndarray, "batch latent"], /) -> list[str]: ...


def check_codec(codec: object) -> None:
    if not all(callable(getattr(codec, name, None)) for name in ("encode", "decode")):
        raise InputError(f"a {type(codec).__name__} is not a codec: it needs encode and decode")
