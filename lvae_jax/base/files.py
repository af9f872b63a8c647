"""The cache folder, and file operations that survive being interrupted."""

import contextlib
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from lvae_jax.base.errors import InputError, first_line

PathLike = str | os.PathLike[str]
T = TypeVar("T")

MAX_JSON_BYTES = 16 << 20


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


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; choose a new folder")


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """As `replacing`, for a folder that must be missing or empty."""
    whole = path.resolve()
    temporary = whole.with_name(f".{whole.name}.{uuid.uuid4().hex}.partial")
    try:
        temporary.mkdir(parents=True)
        yield temporary
        temporary.replace(whole)
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({first_line(error)})") from error
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_json(path: Path, kind: type[T]) -> T:
    """A file of settings, in UTF-8, UTF-16 or UTF-32, that must hold a `dict` or a `list`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_JSON_BYTES + 1)
        if len(data) > MAX_JSON_BYTES:
            raise ValueError(f"larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
        value = json.loads(data)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: {first_line(error)}") from error
    if not isinstance(value, kind):
        raise InputError(f"{path}: expected a JSON {'list' if kind is list else 'object'}")
    return value


def sha256_of_files(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
