"""The version of the stored format. Every earlier one is read too, and has a test of that."""

from lvae_jax.base.errors import InputError

FORMAT_VERSION = 2


def check_version(version: object, path: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: has format version {version!r}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade lvae_jax"
        )
