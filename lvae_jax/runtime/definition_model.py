"""From a word to its definition and back, through one flow."""

import functools
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_count
from lvae_jax.data.cleaning import listed
from lvae_jax.runtime.autoencoder_runner import Latents
from lvae_jax.runtime.stacked_models import StackedModel

Vectors = Float[np.ndarray, "rows width"]

BY_ENCODER = "encoder"
_QUERIES_AT_ONCE = 256


class DefinitionModel(StackedModel):
    """A dictionary both ways, from the `invertible-cvae` recipe.

    Its other methods are those of the autoencoder that it was trained over.
    """

    def define(self, words: str | Iterable[str], *, seed: int = 0, **decoding: Any) -> list[str]:
        """A definition for each word."""
        return self.decode(latents_of(self, self._vectors(listed(words))), seed=seed, **decoding)

    def lookup(
        self, definitions: str | Iterable[str], *, n: int = 10, among: Iterable[str] | None = None
    ) -> list[list[str]]:
        """For each definition the `n` nearest words, of those it was trained with or `among`."""
        count = checked_count("n", n, 1)
        if among is None:
            words, known = list(self._rows), self._flow.table("vectors")
        elif words := list(dict.fromkeys(listed(among))):
            known = self._vectors(words)
        else:
            raise InputError("among: the list of words is empty")
        directions = known / np.maximum(np.linalg.norm(known, axis=1, keepdims=True), 1e-12)
        found = vectors_of(self, self.encode(definitions))
        blocks = np.split(found, range(_QUERIES_AT_ONCE, len(found), _QUERIES_AT_ONCE))
        cosines = (row for block in blocks for row in block @ directions.T)
        return [[words[x] for x in np.argsort(-row, kind="stable")[:count]] for row in cosines]

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        words = json.loads(self._flow.table("words").tobytes())
        return {word: row for row, word in enumerate(words)}

    def _vectors(self, words: Sequence[str]) -> Vectors:
        if (column := self.config.target.vectors) == BY_ENCODER:
            return self.encode(words)
        rows = []
        for word in words:
            if (row := self._rows.get(word, self._rows.get(word.lower()))) is None:
                raise InputError(f"the training data had no {column} vector for {word[:40]!r}")
            rows.append(row)
        return self._flow.table("vectors")[rows]


def widened(vectors: Vectors, size: int) -> Latents:
    return np.tile(vectors, size // vectors.shape[1])


def narrowed(repeated: Latents, width: int) -> Vectors:
    return repeated.reshape(len(repeated), repeated.shape[1] // width, width).mean(axis=1)


def vector_width(model: DefinitionModel) -> int:
    return model._flow.spec.tables["vectors"][1][1]


def latents_of(model: DefinitionModel, vectors: Vectors) -> Latents:
    return model._flow.forward(widened(vectors, model.latent_size))


def vectors_of(model: DefinitionModel, z: Latents) -> Vectors:
    return narrowed(model._flow.inverse(z), vector_width(model))
