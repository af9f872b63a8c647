"""Runs a sequence model. Between its calls each row has only its own length."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.notices import Tally
from lvae_jax.bottlenecks.codebook import Quantizer
from lvae_jax.data.tokens import TokenRows, TokenValues, lengths_of
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.batch_runner import Rows
from lvae_jax.model.compiled import power_of_two
from lvae_jax.model.sequence_blueprint import SequenceBlueprint
from lvae_jax.model.sequence_network import SequenceNetwork
from lvae_jax.model.task_runner import RowRunner

Ragged = Sequence[np.ndarray]
"""For each row, a state or a code a token, or the one vector that stands for them."""

_FEWEST_STATES = 32


@dataclasses.dataclass(frozen=True)
class SequenceRunner(RowRunner[SequenceBlueprint]):
    @functools.cached_property
    def quantizer(self) -> Quantizer:
        bottleneck = self.blueprint.skeleton.fill(self.weights).bottleneck
        assert isinstance(bottleneck, Quantizer)
        return self.on_this_host(bottleneck)

    def states(self, tokens: TokenRows) -> Ragged:
        return self._read(SequenceNetwork.states, tokens)

    def latents(self, tokens: TokenRows) -> Ragged:
        return self._read(SequenceNetwork.latent, tokens)

    def nll(self, targets: TokenRows, latents: Ragged) -> Float[np.ndarray, " rows"]:
        def inputs(rows: Rows) -> tuple[Any, ...]:
            length = max(power_of_two(targets.lengths[rows].max()), _FEWEST_STATES)
            longest = self.blueprint.max_length("decoder") + 1
            return targets.padded(rows, min(length, longest)), _padded(latents, rows)

        return self._all(SequenceNetwork.nll, targets.lengths, inputs)

    def say(
        self, latents: Ragged, decoding: Decoding, seed: int, openings: Sequence[str] = ()
    ) -> list[str]:
        """With `openings`, each row begins with its own."""
        forced = self._forced(openings)

        def given(rows: Rows) -> tuple[Any, ...]:
            return _padded(latents, rows), None if forced is None else forced[rows]

        return self._said(given, lengths_of(latents), decoding, seed) if len(latents) else []

    def _read(self, method: Callable[..., TokenValues], tokens: TokenRows) -> Ragged:
        def inputs(rows: Rows, length: int) -> tuple[Any, ...]:
            return (tokens.padded(rows, min(length, self.blueprint.most_states)),)

        found = self.each(method, tokens.lengths, inputs, Tally("encoded", len(tokens)))
        return [row.values[row.mask] for row in found]


def _padded(latents: Ragged, rows: Rows) -> TokenValues:
    own = [latents[row] for row in rows]
    return TokenValues.of(own, max(power_of_two(max(map(len, own))), _FEWEST_STATES))
