"""What our TFDS builders share: pinned files, and preparing and reading without TensorFlow."""

import contextlib
import dataclasses
import os
import shutil
import urllib.request
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import cache_dir, replacing, sha256_of_files
from lvae_jax.base.notices import log, quieted

_DOWNLOAD_TIMEOUT_SECONDS = 30


@dataclasses.dataclass(frozen=True)
class PinnedFile:
    path: str
    """Where it lies under `LVAE_DATA_DIR`."""
    url: str
    sha256: str

    def fetch(self) -> Path:
        """The checked file, from `LVAE_DATA_DIR` if that is set, and otherwise downloaded once."""
        if folder := os.environ.get("LVAE_DATA_DIR"):
            local = Path(folder).expanduser() / self.path
            if not local.is_file():
                raise InputError(f"{local}: no such file (the folder comes from LVAE_DATA_DIR)")
            self._check(local, str(local))
            return local
        download = cache_dir("downloads") / self.sha256
        if not download.exists():
            with replacing(download) as temporary:
                self._download(temporary)
                self._check(temporary, self.url)
        return download

    def _download(self, target: Path) -> None:
        try:
            with (
                urllib.request.urlopen(self.url, timeout=_DOWNLOAD_TIMEOUT_SECONDS) as response,
                target.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
        except OSError as error:
            raise InputError(
                f"{self.url}: cannot download ({first_line(error)}); "
                f"or set LVAE_DATA_DIR to a folder that holds {self.path}"
            ) from error

    def _check(self, path: Path, origin: str) -> None:
        if sha256_of_files([path]) != self.sha256:
            raise InputError(f"{origin}: not the published file; its SHA-256 must be {self.sha256}")


def read_records(
    builder_class: type[tfds.core.GeneratorBasedBuilder], split: str
) -> list[dict[str, Any]]:
    """A split's records in upstream order, which the builder keeps in the feature `index`."""
    folder = cache_dir("tfds")
    with filelock.FileLock(folder / f"{builder_class.name}.lock"), quieted("absl"):
        builder = builder_class(data_dir=folder, file_format="array_record")
        if not builder.is_prepared():
            _prepare(builder)
            log.info(f"prepared {builder.name} in {builder.data_dir}")
        return sorted(builder.as_data_source(split=split), key=lambda record: record["index"])


def _prepare(builder: tfds.core.GeneratorBasedBuilder) -> None:
    config = tfds.download.DownloadConfig(try_download_gcs=False)
    tfds.disable_progress_bar()
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):  # TFDS prints to stdout
        builder.download_and_prepare(download_config=config)
