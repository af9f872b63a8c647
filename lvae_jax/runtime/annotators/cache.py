"""What a labeller has said of a sentence before. Losing it costs only time."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lvae_jax.base.errors import InputError, first_line
from lvae_jax.base.files import cache_dir
from lvae_jax.base.notices import log

Sentence = tuple[str, ...]

_VERSION = 1  # of the code between words and labels; the adapter's hash covers the weights


class LabelCache:
    """Holds a hash of each sentence, and not its words."""

    def __init__(self, adapter_sha256: str) -> None:
        self._name, self._usable = f"{adapter_sha256[:32]}-{_VERSION}.sqlite", True

    def read(self, sentences: Iterable[Sentence]) -> dict[Sentence, Any]:
        found, query = {}, "SELECT value FROM labels WHERE key = ?"

        def look_up(database: sqlite3.Connection) -> None:
            for words in sentences:
                if row := database.execute(query, [_key(words)]).fetchone():
                    found[words] = json.loads(row[0])

        self._use(look_up)
        return found

    def write(self, labels: Mapping[Sentence, Any]) -> None:
        rows = [(_key(words), json.dumps(value)) for words, value in labels.items()]
        self._use(lambda x: x.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?)", rows))

    def _use(self, work: Callable[[sqlite3.Connection], object]) -> None:
        if not self._usable:
            return
        try:
            path = cache_dir("annotations") / self._name
            with contextlib.closing(sqlite3.connect(path, timeout=30)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS labels (key PRIMARY KEY, value)")
                work(database)
        except (sqlite3.Error, InputError, ValueError) as error:
            self._usable = False
            log.warning(f"the cache annotations/{self._name} is not used: {first_line(error)}")


def _key(words: Sentence) -> bytes:
    return hashlib.sha256(" ".join(words).encode()).digest()
