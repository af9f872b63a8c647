"""Published files, each checked against its SHA-256."""

import dataclasses
import http.client
import os
import urllib.request
from pathlib import Path

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import cache_dir, replacing, sha256_of_files

_DOWNLOAD_TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class PinnedFile:
    path: str
    """Where it lies under `LVAE_DATA_DIR`."""
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The checked file, from `LVAE_DATA_DIR` if that is set, and otherwise downloaded once."""
        if local := local_copy(self.path):
            check_sha256(local, self.sha256, str(local))
            return local
        cached = cache_dir("downloads") / self.sha256
        if not cached.exists():
            with replacing(cached) as temporary:
                temporary.write_bytes(download(self.url, self.path))
                check_sha256(temporary, self.sha256, self.url)
        return cached

    def text(self) -> str:
        return self.fetch().read_text(encoding="utf-8")

    def lines(self) -> list[str]:
        """Those that are not blank."""
        return [line for line in self.text().split("\n") if line.strip()]


def pin(folder: str, base: str, checksums: dict[str, str]) -> dict[str, PinnedFile]:
    """Files by name, which lie under the URL `base` and, in a local copy, under `folder`."""
    return {name: PinnedFile(f"{folder}/{name}", base + name, x) for name, x in checksums.items()}


def github(repository: str, commit: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/"


def local_copy(path: str) -> Path | None:
    if not (folder := os.environ.get("LVAE_DATA_DIR")):
        return None
    if not (local := Path(folder).expanduser() / path).is_file():
        raise InputError(f"{local}: no such file (the folder comes from LVAE_DATA_DIR)")
    return local


def download(url: str, local_path: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"{url}: cannot download ({first_line(error)}); "
            f"or set LVAE_DATA_DIR to a folder that holds {local_path}"
        ) from error


def check_sha256(path: Path, sha256: str, origin: str) -> None:
    if sha256_of_files([path]) != sha256:
        raise InputError(f"{origin}: not the published file; its SHA-256 must be {sha256}")
