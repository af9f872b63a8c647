"""Checks the latents that users hand in."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lvae_jax.base.errors import InputError


def checked_latents(z: ArrayLike, size: int) -> Float[np.ndarray, "batch latent"]:
    try:
        array = np.asarray(z)
        numeric = np.can_cast(array.dtype, np.float64)
    except ValueError:  # rows of unequal length
        numeric = False
    if not numeric:
        raise InputError("latents must be an array of real numbers")
    if array.ndim not in (1, 2):
        raise InputError(f"latents must have shape (rows, {size}) or ({size},), not {array.shape}")
    if array.shape[-1] != size:
        raise InputError(f"the latents have width {array.shape[-1]}, but this model's is {size}")
    with np.errstate(over="ignore"):
        rows = np.atleast_2d(array).astype(np.float32)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"row {finite.argmin() + 1} of the latents holds NaN or infinity")
    return rows
