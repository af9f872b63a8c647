"""Ordinary English from four sources whose licences allow permissively licensed weights."""

import functools
from collections.abc import Sequence
from pathlib import Path

from lvae_jax.base.files import sha256_of_files
from lvae_jax.base.notices import log
from lvae_jax.data.corpora import english_sources
from lvae_jax.data.corpora.builder import TEXT, Corpus, Splits
from lvae_jax.data.corpora.pinned import local_copy
from lvae_jax.data.data_file import DataFile
from lvae_jax.data.example import SPLITS, Example
from lvae_jax.data.files.read import read_file
from lvae_jax.data.splits import stable_rank, wording

OUR_COPY = {
    "tatoeba": "f8025693ba08a6980dd8a43d5156946bdf66ef593de7f3337dc81bcd44f46a09",
    "common-voice": "3efe5139748687170b1dd02a29fad236fdecd80faf2898fe900bfda7ad9ebe01",
    "openstax": "4b12a8aedc422b3649ce4884200653051b733c454def3c59573fa7e662f1e800",
    "medquad": "d623b5429676ae15d8dfae581a4e502b2ba7968a26b5caa355dcf9147aeb3952",
}
"""The SHA-256 of each source's file. They are derived files, so they have no address."""

_HELD_OUT_ONE_IN = 200


class LvaeEnglish(Corpus):
    """Everyday, textbook and health sentences, with their capitals and punctuation."""

    HOMEPAGE = "https://tatoeba.org"
    CITATION = (
        "The volunteers of tatoeba.org, with www.manythings.org/anki; Mozilla Common Voice; "
        "OpenStax (Rice University); MedQuAD (Ben Abacha and Demner-Fushman 2019)"
    )
    LICENCE = "Tatoeba: CC BY 2.0. Common Voice: CC0 1.0. OpenStax: CC BY 3.0 and 4.0. MedQuAD: CC BY 4.0."
    FIELDS = {"source": TEXT}

    @classmethod
    def splits(cls) -> Splits:
        return {split: [example.to_json() for example in cls.read(split)] for split in SPLITS}

    @classmethod
    def read(cls, split: str) -> Sequence[Example]:
        """Not through TFDS, which would go on serving one copy after another is put in its place."""
        paths = [local_copy(f"english/{x}.txt.gz") or english_sources.built(x) for x in OUR_COPY]
        rows = _split_rows(tuple((path, sha256_of_files([path])) for path in paths))[split]
        return [Example(text, {"source": source}) for text, source in rows]


@functools.lru_cache(maxsize=1)
def _split_rows(files: tuple[tuple[Path, str], ...]) -> dict[str, list[tuple[str, str]]]:
    """Each sentence once, with its source, in an order that mixes the sources.

    A sentence's split depends on its wording alone. So the held-out sentences of one copy are not
    training sentences of any other, even though the copies differ.
    """
    ranked: dict[int, tuple[str, str]] = {}
    for source, (path, sha256) in zip(OUR_COPY, files, strict=True):
        if sha256 != OUR_COPY[source]:
            log.info(f"english: {path} differs from our copy, so scores will differ from ours")
        for example in read_file(DataFile(path, "txt"), None, aligned=False):
            ranked.setdefault(stable_rank(wording(example.text)), (example.text, source))
    rows: dict[str, list[tuple[str, str]]] = {split: [] for split in SPLITS}
    for rank in sorted(ranked):
        rows[{0: "validation", 1: "test"}.get(rank % _HELD_OUT_ONE_IN, "train")].append(
            ranked[rank]
        )
    return rows
