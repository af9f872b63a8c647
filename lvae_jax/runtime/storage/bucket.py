"""A run's small files in Google Cloud Storage, and the claim that keeps other runs out."""

import contextlib
import re
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fsspec.config
import tensorstore

from lvae_jax.base.errors import InputError, TrainingError, first_line

RENEWAL_SECONDS = 10.0
_MISSED_RENEWALS = 4
_CLAIM = ".lock"
_RETRIES = {"max_retries": 6, "initial_delay": "1s", "max_delay": "8s"}  # by default, 15 minutes


def is_bucket(name: object) -> bool:
    return isinstance(name, str) and name.startswith("gs://")


def _key_values(url: str) -> Any:
    if not (match := re.fullmatch(r"gs://([a-z0-9][\w.-]+[a-z0-9])/(.*[^/])/*", url)):
        raise InputError(f"{url}: expected gs://BUCKET/FOLDER")
    spec = {"driver": "gcs", "bucket": match[1], "path": f"{match[2]}/"}
    return tensorstore.KvStore.open({**spec, "context": {"gcs_request_retries": _RETRIES}}).result()


class Bucket:
    def __init__(self, url: str) -> None:
        self.url, self._lost = url, False
        # Orbax lists through gcsfs, whose cache would never see what other hosts write.
        fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
        with self._reaching(InputError):
            self._store = _key_values(url)

    def names(self) -> list[str]:
        with self._reaching(InputError):
            return [name.decode() for name in self._store.list().result()]

    def download(self, names: Iterable[str], folder: Path) -> None:
        """Those that exist."""
        for name in names:
            with self._reaching(InputError):
                found = self._store.read(name).result()
            if found.state == "value":
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(found.value)

    def upload(self, files: Iterable[Path], folder: Path) -> None:
        if self._lost:
            raise TrainingError(f"{self.url}: another run has taken this folder over")
        for file in files:
            with self._reaching(TrainingError):
                self._store.write(file.relative_to(folder).as_posix(), file.read_bytes()).result()

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """A bucket has no locks. So a run rewrites one object often, each time on the condition
        that nobody else has; one that stays unchanged was left by a run that was killed."""
        with self._reaching(InputError):
            generation = self._written(self._abandoned())
        if not generation:
            raise InputError(f"{self.url}: another run is writing to this folder")
        ended = threading.Event()

        def renew(generation: bytes) -> None:
            while not self._lost and not ended.wait(RENEWAL_SECONDS):
                with contextlib.suppress(ValueError):  # an outage is reported by the next upload
                    self._lost = not (generation := self._written(generation))

        (thread := threading.Thread(target=renew, args=[generation], daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            with contextlib.suppress(ValueError):
                if not self._lost:
                    self._store.write(_CLAIM, None).result()

    def _abandoned(self) -> bytes:
        """The claim's generation when first seen; by now out of date, if its run is alive."""
        first = self._store.read(_CLAIM).result()
        for _ in range(4 * _MISSED_RENEWALS if first.state == "value" else 0):
            time.sleep(RENEWAL_SECONDS / 4)
            if (
                now := self._store.read(_CLAIM).result()
            ).stamp.generation != first.stamp.generation:
                return bytes((first if now.state == "value" else now).stamp.generation)
        return bytes(first.stamp.generation)

    def _written(self, generation: bytes) -> bytes:
        """The new generation, or nothing if the claim no longer has the given one."""
        return bytes(
            self._store.write(_CLAIM, uuid.uuid4().hex, if_equal=generation).result().generation
        )

    @contextlib.contextmanager
    def _reaching(self, kind: type[Exception]) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except ValueError as error:
            raise kind(f"{self.url}: cannot be reached ({first_line(error)})") from error
