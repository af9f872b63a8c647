"""The cache folder, and file operations that survive being interrupted."""

import contextlib
import hashlib
import json
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from lvae_jax.base.errors import InputError, first_line

PathLike = str | os.PathLike[str]
T = TypeVar("T")

MAX_JSON_BYTES = 16 << 20
_CLOCK_TICK_SECONDS = 2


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


def remembered_sha256(paths: Sequence[Path]) -> str:
    """`sha256_of_files`, read from the cache until the system records a change to one of them."""
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    state = [(name, x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for name, x in stats]
    record = cache_dir("hashes") / hashlib.sha256(ascii(state).encode()).hexdigest()
    if record.exists() and len(known := record.read_text(errors="replace")) == len(record.name):
        return known
    settled = all(time.time() - x.st_ctime > _CLOCK_TICK_SECONDS for _, x in stats)
    digest = sha256_of_files(paths)
    if settled:  # a second change within one tick of the file system's clock leaves no trace
        with contextlib.suppress(OSError, InputError):
            write_text(record, digest)
    return digest
