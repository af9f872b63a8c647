"""The two methods that a probe needs of any model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float


class Codec(Protocol):
    def encode(self, texts: Sequence[str], /) -> Float[np.ndarray, "batch latent"]: ...

    def decode(self, z: Float[np.ndarray, "batch latent"], /) -> list[str]: ...
