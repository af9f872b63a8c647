"""Two codecs that understand nothing, which the meaning scores must fail."""

from collections.abc import Callable, Sequence

import numpy as np


class TokenCopy:
    """Writes a fixed random code for each word into that word's place in the vector."""

    PLACES, WIDTH = 32, 32

    def __init__(self, texts: Sequence[str]) -> None:
        """`texts` give the vocabulary. A place after the sentence's end holds zeros."""
        self._words = ["", *sorted({word for text in texts for word in text.split()})]
        self._ids = {word: row for row, word in enumerate(self._words)}
        codes = np.random.default_rng(0).normal(size=(len(self._words), self.WIDTH))
        self._codes = codes / np.linalg.norm(codes, axis=1, keepdims=True)
        self._codes[0] = 0

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        ids = np.zeros((len(texts), self.PLACES), int)
        for row, text in zip(ids, texts, strict=True):
            words = text.split()[: self.PLACES]
            row[: len(words)] = [self._ids[word] for word in words]
        return self._codes[ids].reshape(len(texts), -1)

    def decode(self, z: np.ndarray) -> list[str]:
        halves = np.square(self._codes).sum(axis=1) / 2
        nearest = ((x.reshape(self.PLACES, -1) @ self._codes.T - halves).argmax(axis=1) for x in z)
        return [" ".join(self._words[row] for row in rows if row) for rows in nearest]

    def sample(self, n: int, seed: int = 0) -> list[str]:
        random = np.random.default_rng(seed)
        return [" ".join(random.choice(self._words[1:], 8)) for _ in range(n)]


class NearestSentence:
    """Encodes with a sentence embedder, and decodes to the nearest of its training sentences."""

    def __init__(self, texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]) -> None:
        self._texts, self._embed = list(texts), embed
        vectors = embed(self._texts)
        self._directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        return self._embed(texts)

    def decode(self, z: np.ndarray) -> list[str]:
        return [self._texts[row] for row in (z @ self._directions.T).argmax(axis=1)]

    def sample(self, n: int, seed: int = 0) -> list[str]:
        return np.random.default_rng(seed).choice(self._texts, n, replace=False).tolist()
