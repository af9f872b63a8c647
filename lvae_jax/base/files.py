"""The cache folder, and file operations that survive being interrupted."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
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
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # one slash, since `Path` drops the second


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


def is_url(name: PathLike) -> bool:
    return _URL.match(os.fspath(name)) is not None


def output_file(name: PathLike, *, force: bool = False) -> Path:
    """The path of a file to be written. Call it before the work, so that a refusal loses nothing.

    Raises:
        InputError: for a URL, a place that cannot be written, or an existing file without `force`.
    """
    path = _local_path(name)
    with write_errors(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a file; give a file's name")
        if path.exists() and not force:
            raise InputError(f"{path}: already exists; choose another name, or add --force")
        _try_writing(path.parent)
    return path


def output_folder(name: PathLike) -> Path:
    """As `output_file`, for a folder that files will be added to. It is not created here."""
    path = _local_path(name)
    with write_errors(path):
        _try_writing(path)
    return path


def _local_path(name: PathLike) -> Path:
    if is_url(name):
        raise InputError(f"{name}: cannot write to a URL; give a local path, and copy it there")
    return Path(name).expanduser()


def _try_writing(folder: Path) -> None:
    """Raises `OSError` unless `folder`, or its nearest existing parent, can be written to."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    tempfile.TemporaryFile(dir=nearest).close()


@contextlib.contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turns a failure to write into a one-line error that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write here ({first_line(error)})") from error


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path that replaces `path` on success, so no reader sees half a file."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """As `atomic_file`, for a folder that must be missing or empty unless `replace` is given."""
    target = path.resolve()
    stem = f".{target.name}.{uuid.uuid4().hex}"
    temporary, replaced = target.with_name(f"{stem}.partial"), target.with_name(f"{stem}.replaced")
    try:
        with write_errors(path):
            temporary.mkdir(parents=True)
            yield temporary
            if replace and target.exists():
                target.rename(replaced)
            temporary.replace(target)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 atomically."""
    with atomic_file(path) as temporary:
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


def cached_sha256(paths: Sequence[Path]) -> str:
    """`sha256_of_files`, read from the cache until the system records a change to one of them."""
    stats = [(str(path.resolve()), path.stat()) for path in paths]
    state = [(name, x.st_ino, x.st_size, x.st_mtime_ns, x.st_ctime_ns) for name, x in stats]
    record = cache_dir("hashes") / hashlib.sha256(ascii(state).encode()).hexdigest()
    if record.exists() and len(known := record.read_text(errors="replace")) == len(record.name):
        return known
    is_old_enough = all(time.time() - x.st_ctime > _CLOCK_TICK_SECONDS for _, x in stats)
    digest = sha256_of_files(paths)
    if is_old_enough:  # a second change within one tick of the file system's clock leaves no trace
        with contextlib.suppress(OSError, InputError):
            write_text(record, digest)
    return digest
