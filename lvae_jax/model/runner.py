"""Runs an autoencoder over any number of rows, in a few shapes that are each compiled once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.notices import Tally
from lvae_jax.bottlenecks.bottleneck import LatentSpace
from lvae_jax.data.tokens import TokenRows, Tokens
from lvae_jax.data.trees import TreeRows
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.batch_runner import NO_TOKEN, BatchRunner, Rows, is_filler
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.compiled import power_of_two

Latents = Float[np.ndarray, "rows latent"]
Tags = Int[np.ndarray, "rows words"] | TreeRows | None
"""What a model reads beside each sentence. Only words' tags go on to the prior and the decoder."""

_SHORTEST = 16
_LEAST_ROOM = 64


@dataclasses.dataclass(frozen=True)
class Runner(BatchRunner[Blueprint]):
    @functools.cached_property
    def network(self) -> Autoencoder:
        return self.blueprint.skeleton.fill(self.weights)

    @functools.cached_property
    def bottleneck(self) -> LatentSpace:
        return self.on_this_host(self.network.bottleneck)

    def pooled(
        self, tokens: TokenRows, tally: Tally | None = None
    ) -> Float[np.ndarray, "rows pooled"]:
        """`tally` counts the progress of a larger job that this is a part of."""
        return self._encoded(Autoencoder.pooled, tokens, None, tally)

    def evidence(self, tokens: TokenRows, tags: Tags = None) -> DiagonalGaussian:
        return self._encoded(type(self.blueprint.skeleton.abstract).evidence, tokens, tags)

    def means(self, tokens: TokenRows, tags: Tags = None) -> Latents:
        return self._encoded(Autoencoder.means, tokens, tags)

    def in_detail(self, tokens: TokenRows, tags: Tags = None) -> tuple[np.ndarray, ...]:
        return self._encoded(Autoencoder.in_detail, tokens, tags)

    def _encoded(
        self, method: Callable[..., Any], tokens: TokenRows, tags: Tags, tally: Tally | None = None
    ) -> Any:
        inputs = self._padder(tokens, "encoder")
        return self._all(
            method,
            tokens.lengths,
            lambda rows: (inputs(rows), *(() if tags is None else (tags[rows],))),
            tally=tally,
        )

    def prior(self, tags: Tags) -> DiagonalGaussian | None:
        """Each row's, if it depends on the tags."""
        if not isinstance(tags, np.ndarray):
            return None
        return self._all(Autoencoder.prior, np.zeros(len(tags)), lambda rows: (tags[rows],))

    def nll(self, targets: TokenRows, z: Latents, tags: Tags = None) -> Float[np.ndarray, " rows"]:
        inputs = self._padder(targets, "decoder")
        return self._all(
            Autoencoder.nll, targets.lengths, lambda rows: (inputs(rows), z[rows], *_of(tags, rows))
        )

    def decode(
        self,
        z: Latents,
        decoding: Decoding,
        seed: int = 0,
        lengths: Rows | None = None,
        tags: Tags = None,
        draws: Rows | None = None,
    ) -> list[str]:
        """Rows with the same number in `draws` get the same noise. By default each has its own."""
        expected = np.zeros(len(z)) if lengths is None else lengths
        return self._said(lambda rows: (z[rows], *_of(tags, rows)), expected, decoding, seed, draws)

    def ids_of_length(self, z: Latents, lengths: Rows) -> Int[np.ndarray, "rows length"]:
        """Greedy, and negative from `lengths` on: a trained model's work, whatever the weights."""
        return self._generated(
            lambda rows: (z[rows],), np.zeros(len(z)), Decoding(), 0, NO_TOKEN, lengths
        )

    def _padder(self, tokens: TokenRows, side: Side) -> Callable[[Rows], Tokens]:
        longest = self.blueprint.max_length(side) + self.blueprint.tokenizers[side].markers

        def pad(rows: Rows) -> Tokens:
            length = max(_SHORTEST, power_of_two(tokens.lengths[rows].max()))
            batch = tokens.padded(rows, min(length, longest))
            if not self._is_sparing(side):
                return batch
            batch.mask[is_filler(rows)] = False
            return batch.packed_into(_room_for(int(batch.mask.sum())))

        return pad


def _of(tags: Tags, rows: Rows) -> tuple[np.ndarray, ...]:
    return (tags[rows],) if isinstance(tags, np.ndarray) else ()


def _room_for(tokens: int) -> int:
    """One of eight sizes between two powers of two."""
    unit = max(_LEAST_ROOM, power_of_two(tokens) // 16)
    return max(-(-tokens // unit), 1) * unit
