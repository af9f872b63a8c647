"""The trained model that users hold."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.errors import InputError
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.data.cleaning import cleaned
from lvae_jax.data.tokens import TokenRows
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.config import Config
from lvae_jax.model.runner import Runner

MOST_SAMPLES = 1_000_000


class Model:
    """A sentence autoencoder, from `lvae_jax.train` or `lvae_jax.load`.

    The methods that decode are greedy unless given `temperature`, `top_k` or `top_p` (sampling,
    repeatable by `seed`) or `beams` and `length_penalty` (beam search).
    """

    def __init__(self, runner: Runner, folder: Path | None = None, step: int | None = None) -> None:
        self._runner, self._folder, self._step = runner, folder, step

    @property
    def config(self) -> Config:
        return self._runner.blueprint.config

    @property
    def latent_size(self) -> int:
        return self._runner.blueprint.skeleton.abstract.bottleneck.size

    def encode(self, texts: str | Iterable[str]) -> Float[np.ndarray, "batch latent"]:
        """Posterior means, one row a sentence."""
        return self._means(self._tokenize(texts, "encoder")["encoder"])

    def decode(self, z: ArrayLike, *, seed: int = 0, **decoding: Any) -> list[str]:
        """One sentence for each row of `z`. A single vector counts as one row."""
        return self._decode(checked_latents(z, self.latent_size), seed, decoding)

    def reconstruct(
        self, texts: str | Iterable[str], *, seed: int = 0, **decoding: Any
    ) -> list[str]:
        """The same as `decode(encode(texts))`, but faster on many sentences."""
        tokens = self._tokenize(texts, "encoder", "decoder")
        z = self._means(tokens["encoder"])
        return self._decode(z, seed, decoding, tokens["decoder"].lengths)

    def sample(self, n: int = 1, *, seed: int = 0, **decoding: Any) -> list[str]:
        """Decodes `n` draws from the prior."""
        key = jax.random.fold_in(jax.random.key(checked_seed(seed)), 2**31)  # no row has this key
        count = checked_count("n", n, 1, MOST_SAMPLES)
        z = self._runner.bottleneck.draw_from_prior(count, key)
        return self._decode(np.asarray(z), seed, decoding)

    def word_vectors(self, words: Sequence[str]) -> Float[np.ndarray, "words embed"]:
        """For each word, the mean of the encoder's input embeddings of its pieces."""
        table = self._word_pieces
        pieces = self._runner.blueprint.tokenizers["encoder"].pieces(words)
        vectors = [table[ids].sum(axis=0, dtype=np.float32) / max(len(ids), 1) for ids in pieces]
        return np.reshape(vectors, (len(pieces), table.shape[1]))

    def __repr__(self) -> str:
        encoder, decoder = self.config.encoder.backbone, self.config.decoder.backbone
        return f"<Model {encoder} -> {self.latent_size} numbers -> {decoder}>"

    @functools.cached_property
    def _word_pieces(self) -> Float[np.ndarray, "vocab embed"]:
        return np.asarray(
            self._runner.layout.fetch(self._runner.network.encoder.backbone.tokens.table[...])
        )

    def _tokenize(self, texts: str | Iterable[str], *sides: Side) -> dict[Side, TokenRows]:
        sentences = list(cleaned([texts] if isinstance(texts, str) else texts))
        tokens = {side: self._runner.blueprint.tokenize(sentences, side) for side in sides}
        self._runner.blueprint.report_cut(tokens)
        return tokens

    def _means(self, tokens: TokenRows) -> Float[np.ndarray, "batch latent"]:
        if not len(tokens):
            return np.zeros((0, self.latent_size), np.float32)
        return self._runner.means(tokens)

    def _decode(
        self, z: np.ndarray, seed: int, options: dict[str, Any], lengths: np.ndarray | None = None
    ) -> list[str]:
        decoding = Decoding.from_json(options)
        return self._runner.decode(z, decoding, checked_seed(seed), lengths) if len(z) else []


def runner_of(model: Model) -> Runner:
    """For the package's own use: the level below text, which is not part of the public API."""
    return model._runner


def encoded_in_detail(model: Model, texts: Iterable[str]) -> tuple[np.ndarray, ...]:
    """As `encode`, with the rest of what `Autoencoder.in_detail` gives."""
    return model._runner.in_detail(model._tokenize(texts, "encoder")["encoder"])


def folder_of(model: Model) -> Path | None:
    """Where it was loaded from, which is where its training log lies."""
    return model._folder


def step_of(model: Model) -> int | None:
    """The checkpoint that it was loaded from, if that was a run's."""
    return model._step


def checked_latents(z: ArrayLike, size: int) -> Float[np.ndarray, "batch latent"]:
    try:
        array = np.asarray(z)
        numeric = np.can_cast(array.dtype, np.float64)
    except ValueError:  # rows of unequal length
        numeric = False
    if not numeric:
        raise InputError("latents must be an array of real numbers")
    if array.ndim not in (1, 2):
        raise InputError(f"latents must have shape (rows, {size}) or ({size},), not {array.shape}")
    if array.shape[-1] != size:
        raise InputError(f"the latents have width {array.shape[-1]}, but this model's is {size}")
    with np.errstate(over="ignore"):
        rows = np.atleast_2d(array).astype(np.float32)
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise InputError(f"row {finite.argmin() + 1} of the latents holds NaN or infinity")
    return rows
