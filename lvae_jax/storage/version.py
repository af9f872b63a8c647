"""The version of the stored format. A change to it needs a migration, and a test of that."""

from pathlib import Path

from lvae_jax.base.errors import InputError

FORMAT_VERSION = 1


def check_version(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version!r}, but this release reads {FORMAT_VERSION}; "
            "upgrade lvae_jax"
        )
