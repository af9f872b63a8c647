"""The cache folder, and file operations that survive being interrupted."""

import contextlib
import hashlib
import os
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from lvae_jax.base.errors import InputError, first_line

PathLike = str | os.PathLike[str]


def cache_dir(name: str) -> Path:
    """The folder `name` under `LVAE_CACHE_DIR` or the user's cache folder, created if missing."""
    root = os.environ.get("LVAE_CACHE_DIR") or _user_cache() / "lvae_jax"
    folder = Path(root).expanduser().resolve() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot create the cache folder ({first_line(error)}); set LVAE_CACHE_DIR"
        ) from error
    return folder


def _user_cache() -> Path:
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Caches"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` on success, so no reader sees half a file."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def sha256_of_files(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
