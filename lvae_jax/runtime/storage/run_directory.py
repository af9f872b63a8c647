"""Where a run is kept: a folder, or a folder in a bucket whose small files have copies here."""

import atexit
import shutil
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from lvae_jax.base.errors import InputError
from lvae_jax.base.files import PathLike, is_url
from lvae_jax.nn.backbones.architecture import SIDES
from lvae_jax.runtime.storage.bucket import Bucket, is_bucket
from lvae_jax.runtime.storage.run_folder import DESCRIPTION, claimed
from lvae_jax.runtime.storage.run_log import LOG

# The description comes last, since a folder that has it must be whole.
_SMALL_FILES = (*(f"tokenizers/{side}.json" for side in SIDES), LOG, DESCRIPTION)


class RunDirectory:
    def __init__(self, name: PathLike) -> None:
        self._bucket = Bucket(str(name).rstrip("/")) if is_bucket(name) else None
        if self._bucket:
            self.folder = Path(tempfile.mkdtemp(prefix="lvae-run-"))
            atexit.register(shutil.rmtree, self.folder, ignore_errors=True)
        elif is_url(name):
            raise InputError(f"{name}: a run needs a folder, or gs://BUCKET/FOLDER given as text")
        else:
            self.folder = Path(name).expanduser()
        self.root: Path | str = self._bucket.url if self._bucket else self.folder
        """What the user calls it, and where the checkpoints are."""
        self.refresh()

    @property
    def is_described(self) -> bool:
        return (self.folder / DESCRIPTION).exists()

    def refresh(self) -> None:
        if self._bucket:
            self._bucket.download(_SMALL_FILES, self.folder)

    def publish(self) -> None:
        if self._bucket:
            files = [*self.folder.glob("tensorboard/*"), *(self.folder / x for x in _SMALL_FILES)]
            self._bucket.upload(filter(Path.exists, files), self.folder)

    def claimed(self) -> AbstractContextManager[None]:
        return self._bucket.claimed() if self._bucket else claimed(self.folder)
