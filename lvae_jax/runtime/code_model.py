"""The trained model with one code a token that users hold."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from lvae_jax.base.errors import InputError
from lvae_jax.data.tokens import TokenValues
from lvae_jax.nn.quantizing import Scorer
from lvae_jax.runtime.latents import checked_latents
from lvae_jax.runtime.sequence_model import Inputs, SequenceModel
from lvae_jax.runtime.sequence_runner import Ragged

PADDING = -1
_TOKENS_AT_ONCE = 1024


class CodeModel(SequenceModel):
    """What `t5vqvae` trains."""

    @functools.cached_property
    def codebook(self) -> Float[np.ndarray, "codes embed"]:
        return np.asarray(self._runner.quantizer.vectors)

    @property
    def latent_size(self) -> int:
        return self._runner.spec.most_states * self.codebook.shape[1]

    def encode(self, texts: Inputs, *, indices: bool = False, truncate: bool = False) -> np.ndarray:
        """One row an input: its codes' vectors end to end, and then zeros.

        With `indices`, the codes' numbers instead, and then -1.
        """
        rows = self._truncating_if(truncate)._latents(texts)
        length = self._runner.spec.most_states
        codes = np.zeros((0, length), np.int32)
        if rows:
            padded = TokenValues.of(rows, length)
            codes = np.where(padded.mask, padded.values, PADDING).astype(np.int32)
        if indices:
            return codes
        table = np.concatenate([self.codebook, np.zeros_like(self.codebook[:1])])
        return table[codes].reshape(len(codes), self.latent_size)

    def decode(self, z: Any, *, seed: int = 0, **decoding: Any) -> list[str]:
        """From either form that `encode` gives. Each vector becomes its nearest code.

        Rows of indices may be of any length up to that of `encode`, and each of its own.
        """
        return self._decode(codes_in(self, z), seed, decoding)


def states_of(model: CodeModel, texts: Inputs) -> Ragged:
    """Before they are quantised."""
    return model._runner.states(model._tokens(model._steps(texts)))


def best_codes(scorer: Scorer, states: Float[np.ndarray, "rows embed"]) -> Int[np.ndarray, " rows"]:
    keys, bias = map(np.asarray, scorer)
    blocks = np.split(states, range(_TOKENS_AT_ONCE, len(states), _TOKENS_AT_ONCE))
    return np.concatenate([(x @ keys.T + bias).argmax(axis=1) for x in blocks]).astype(np.int32)


def codes_in(model: CodeModel, z: Any) -> Ragged:
    length, (size, width) = model._runner.spec.most_states, model.codebook.shape
    if (rows := _whole_numbers(z)) is None:
        vectors = checked_latents(z, model.latent_size).reshape(-1, length, width)
        used = vectors.any(axis=-1)
        codes = np.full(used.shape, PADDING)
        codes[used] = best_codes(Scorer.of_nearness(jnp.asarray(model.codebook)), vectors[used])
        rows = list(codes)
    for number, row in enumerate(rows, start=1):
        if len(strange := row[(row < PADDING) | (row >= size)]):
            raise InputError(
                f"row {number} has the code {strange[0]}; they run from 0 to {size - 1}"
            )
        if not 0 < (count := (row != PADDING).sum()) <= length:
            raise InputError(f"row {number} has {count} codes, but must have from 1 to {length}")
    return [row[row != PADDING].astype(np.int32) for row in rows]


def _whole_numbers(z: Any) -> Sequence[np.ndarray] | None:
    """The rows of `z`, unless it holds anything else. A flat list is one row."""
    try:
        items = list(z) if isinstance(z, Iterable) else [z]
        rows = [np.asarray(row) for row in ([items] if items and np.ndim(items[0]) == 0 else items)]
    except (TypeError, ValueError):
        return None
    whole = all(row.ndim == 1 and (row.dtype.kind in "iu" or not row.size) for row in rows)
    return rows if whole else None
