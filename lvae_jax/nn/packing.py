"""A batch's tokens laid end to end, so that no product is spent on padding."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Shaped

from lvae_jax.nn.execution import differentiable


class Packing(NamedTuple):
    """An index past the end of an array stands for a row of zeros."""

    origins: Int[Array, "1 room"]
    """Where each packed token lies in the flattened batch."""
    places: Int[Array, "batch seq"]
    """Where each token of the batch lies once packed."""

    @classmethod
    def of(cls, mask: Bool[Array, "batch seq"], room: int | None) -> "Packing | None":
        """`room` must hold every token. Without one, nothing is packed."""
        if room is None:
            return None
        [origins] = jnp.nonzero(mask.ravel(), size=int(room), fill_value=mask.size)
        places = jnp.where(mask, mask.cumsum().reshape(mask.shape) - 1, int(room))
        return cls(origins[None], places)


def pack(x: Shaped[Array, "batch seq *each"], packing: Packing | None) -> Array:
    return (
        x if packing is None else differentiable(_permute_rows)(x, packing.origins, packing.places)
    )


def unpack(x: Shaped[Array, "1 room *each"], packing: Packing | None) -> Array:
    return (
        x if packing is None else differentiable(_permute_rows)(x, packing.places, packing.origins)
    )


def _take_rows(x: Array, indices: Array) -> Array:
    return jnp.take(x.reshape(-1, *x.shape[2:]), indices, axis=0, mode="fill", fill_value=0)


@jax.custom_vjp
def _permute_rows(x: Array, there: Array, back: Array) -> Array:
    """No row is taken twice, so the gradient is a gather too, and not a slow scatter."""
    return _take_rows(x, there)


_permute_rows.defvjp(
    lambda x, there, back: (_take_rows(x, there), back),
    lambda back, grad: (_take_rows(grad, back), None, None),
)
