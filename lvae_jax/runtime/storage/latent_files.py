"""Latents on disk: plain `.npy` arrays, one row a sentence."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import replacing


def read_latents(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a header that claims a huge array is refused without allocating it.
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except OSError as error:
        raise InputError(f"{path}: {first_line(error)}") from error
    except Exception as error:  # a broken header can fail in Python's own parser
        raise InputError(f"{path}: not a .npy file of numbers ({first_line(error)})") from error


def write_latents(path: Path, z: Float[np.ndarray, "batch latent"]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, z, allow_pickle=False)
    except OSError as error:
        raise InputError(f"{path}: cannot write ({first_line(error)})") from error
