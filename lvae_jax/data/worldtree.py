"""WorldTree's school-science facts with parser-made semantic roles, as a TFDS builder."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from lvae_jax.data.example import Example
from lvae_jax.data.splits import held_out_keys, split_key
from lvae_jax.data.tfds_corpus import PinnedFile, read_records

_BASE = (
    "https://raw.githubusercontent.com/SnowYJ/T5VQVAE/"
    "cd8c58189d79987667623dab0b43b01c41e8bdb8/datasets/full/WorldTree/"
)
FILES = {
    "train": PinnedFile(
        "worldtree/explanations_tr.txt",
        _BASE + "explanations_tr.txt",
        "df4c1c439344a2c837ab3eb501cbc8eda49abbcc96c24bd18f2553eda372f238",
    ),
    "test": PinnedFile(
        "worldtree/explanations_te.txt",
        _BASE + "explanations_te.txt",
        "7b20c32717a9debb6c460a41df86bcc35b5eb3cb6ab8460e003a9e1b5e5bac78",
    ),
}
VALIDATION_SENTENCES = 400

Row = tuple[str, list[str]]


class Worldtree(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar[dict[str, str]] = {"1.0.0": "Validation is a fixed part of train."}

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description="School-science facts, with one parser-made PropBank role a word.",
            features=tfds.features.FeaturesDict(
                {
                    "index": np.int64,
                    "text": tfds.features.Text(),
                    "roles": tfds.features.Sequence(tfds.features.Text()),
                }
            ),
            homepage="https://github.com/SnowYJ/T5VQVAE",
            citation=(
                "WorldTree: Jansen et al. (2018). This edition: Zhang, Carvalho, Valentino, "
                "Pratt-Hartmann and Freitas (2024)."
            ),
            license="None stated, which gives no right to redistribute it.",
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        train, test = _rows(FILES["train"]), _rows(FILES["test"])
        # Some test sentences are in train but for their capitals; validation takes none of them.
        in_test = {split_key(text) for text, _ in test}
        candidates = (text for text, _ in train if split_key(text) not in in_test)
        held = held_out_keys(candidates, VALIDATION_SENTENCES)
        splits = {
            "train": [row for row in train if split_key(row[0]) not in held],
            "validation": [row for row in train if split_key(row[0]) in held],
            "test": test,
        }
        return {name: self._generate_examples(rows) for name, rows in splits.items()}

    def _generate_examples(self, rows: list[Row]) -> Iterator[tuple[int, dict[str, Any]]]:
        for index, (text, roles) in enumerate(rows):
            yield index, {"index": index, "text": text, "roles": roles}


def _rows(file: PinnedFile) -> list[Row]:
    lines = file.fetch().read_text(encoding="utf-8").splitlines()
    halves = (line.split("&") for line in lines)
    return [(" ".join(words.split()), tags.split()) for words, tags in halves]


def read(split: str) -> list[Example]:
    return [
        Example(record["text"].decode(), {"roles": [role.decode() for role in record["roles"]]})
        for record in read_records(Worldtree, split)
    ]
