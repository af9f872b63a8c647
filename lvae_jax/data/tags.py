"""A tag for each word between spaces, as the rows of ids that a network reads."""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from jaxtyping import Array, Int

from lvae_jax.data.example import Example, plain_tag, role_tags

Layer = Literal["roles", "definition"]
WordTags = Sequence[str] | None
"""None where a sentence's are not known."""

TagIds = Int[Array | np.ndarray, "batch words"]
PAST_END, UNKNOWN = 0, 1


class TagReader(Protocol):
    """A part that needs the tags of one layer."""

    @property
    def layer(self) -> Layer: ...

    def ids(self, tags: WordTags, words: int) -> Sequence[int]:
        """Of a sentence that may have this many `words`; none is `PAST_END`."""


def tags_in(example: Example, layer: Layer) -> WordTags:
    if layer == "roles":
        return role_tags(example)
    tags = example.annotations.get("definition_roles")
    tags = tags.split() if isinstance(tags, str) else tags
    if not isinstance(tags, list) or len(tags) != len(example.text.split()):
        return None
    return [plain_tag(str(tag)) for tag in tags]


def tag_rows(
    reader: TagReader, sentences: Sequence[WordTags], words: int
) -> Int[np.ndarray, "rows words"]:
    rows = np.full((len(sentences), words), PAST_END, np.int32)
    for row, tags in zip(rows, sentences, strict=True):
        ids = reader.ids(tags, words)[:words]
        row[: len(ids)] = ids
    return rows
