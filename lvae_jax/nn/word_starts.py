"""Which word each token belongs to, told from its id alone, so that it works while decoding."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int


@dataclasses.dataclass(frozen=True)
class WordStarts:
    flags: bytes
    """For each id, whether its token begins with a space."""

    def __call__(self, ids: Int[Array, "batch seq"]) -> Bool[Array, "batch seq"]:
        return (
            jnp.asarray(np.frombuffer(self.flags, bool)).at[ids].get(mode="fill", fill_value=False)
        )

    def begun(self, ids: Int[Array, "batch seq"]) -> Int[Array, "batch seq"]:
        """How many words have begun, up to and with each token."""
        return self(ids).cumsum(axis=1)


def of_words(
    values: Int[Array, "batch words"], numbers: Int[Array, "batch seq"]
) -> Int[Array, "batch seq"]:
    """The values of the words that have these numbers, from 0; 0 for a word that is not there."""
    inside = (numbers >= 0) & (numbers < values.shape[1])
    return jnp.where(inside, jnp.take_along_axis(values, jnp.where(inside, numbers, 0), 1), 0)
