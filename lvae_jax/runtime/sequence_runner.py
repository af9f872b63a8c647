"""Runs a sequence model. Between its calls each row has only its own length."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from lvae_jax.base.notices import Tally
from lvae_jax.data.steps import Step
from lvae_jax.data.tokens import TokenRows, Tokens, TokenValues, lengths_of
from lvae_jax.data.unreadable import Unreadable
from lvae_jax.models.batch import EMPTY_BATCH, Batch
from lvae_jax.models.bottlenecks.codebook import Quantizer
from lvae_jax.models.config import SequenceConfig
from lvae_jax.models.functional import Functional
from lvae_jax.models.generation.strategy import Decoding
from lvae_jax.models.networks.sequence import SequenceNetwork
from lvae_jax.models.spec import ModelSpec
from lvae_jax.runtime.batching import Rows, power_of_two
from lvae_jax.runtime.runner import Runner

Ragged = Sequence[np.ndarray]
"""For each row, a state or a code a token, or the one vector that stands for them."""

_FEWEST_STATES = 32


@dataclasses.dataclass(frozen=True)
class SequenceRunner(Runner[SequenceConfig]):
    @functools.cached_property
    def quantizer(self) -> Quantizer:
        bottleneck = self.network.bottleneck
        assert isinstance(bottleneck, Quantizer)
        return self.on_this_host(bottleneck)

    def states(self, tokens: TokenRows) -> Ragged:
        return self._read(SequenceNetwork.states, tokens)

    def latents(self, tokens: TokenRows) -> Ragged:
        return self._read(SequenceNetwork.latent, tokens)

    def nll(self, targets: TokenRows, latents: Ragged) -> Float[np.ndarray, " rows"]:
        def inputs(rows: Rows) -> tuple[TokenValues, Batch]:
            length = max(power_of_two(targets.lengths[rows].max()), _FEWEST_STATES)
            target = targets.padded(rows, min(length, self.spec.max_length("decoder") + 1))
            return _padded(latents, rows), Batch(target=target)

        tally = Tally("scored", len(targets))
        return -self.map(Functional.log_prob, targets.lengths, inputs, tally)

    def decode(
        self, latents: Ragged, decoding: Decoding, seed: int, prefixes: Sequence[str] = ()
    ) -> list[str]:
        """With `prefixes`, each row begins with its own."""
        if not len(latents):
            return []
        return self.detokenize(self.generate_from(latents, decoding, seed, prefixes=prefixes))

    def generate_from(self, latents: Ragged, decoding: Decoding, seed: int, **options: Any) -> Any:
        """Token ids. `options` are those of `generate`."""

        def given(rows: Rows) -> tuple[TokenValues, Batch]:
            return _padded(latents, rows), EMPTY_BATCH

        return self.generate(given, lengths_of(latents), decoding, seed, **options)

    def _read(self, method: Callable[..., TokenValues], tokens: TokenRows) -> Ragged:
        def inputs(rows: Rows, length: int) -> tuple[Tokens]:
            return (tokens.padded(rows, min(length, self.spec.most_states)),)

        found = self.map_ragged(method, tokens.lengths, inputs, Tally("encoded", len(tokens)))
        return [row.values[row.mask] for row in found]


def source_tokens(spec: ModelSpec[SequenceConfig], steps: Sequence[Step]) -> TokenRows:
    """A row holds all of a step's premises, each with its own markers."""
    inputs = [spec.config.task.inputs(step) for step in steps]
    parts = spec.tokenize([text for texts in inputs for text in texts], "encoder")
    if not steps:
        return parts
    firsts = np.cumsum([0, *map(len, inputs)])[:-1]
    lengths, cut = np.add.reduceat(parts.lengths, firsts), np.add.reduceat(parts.cut, firsts)
    return TokenRows(parts.ids, parts.starts[firsts], lengths, cut > 0)


def target_tokens(spec: ModelSpec[SequenceConfig], steps: Sequence[Step]) -> TokenRows:
    return spec.tokenize([spec.config.task.target(step) for step in steps], "decoder")


def unreadable_steps(
    spec: ModelSpec[SequenceConfig], steps: Sequence[Step]
) -> dict[int, Unreadable]:
    """By row, the steps with a premise or a conclusion that does not fit whole."""
    targets = spec.unreadable([spec.config.task.target(step) for step in steps], "decoder")
    found = {row: x._replace(text=steps[row].conclusion) for row, x in targets.items()}
    rows = [row for row, step in enumerate(steps) for _ in step.premises]
    premises = spec.unreadable([text for step in steps for text in step.premises])
    return found | {rows[place]: x for place, x in reversed(premises.items())}


def _padded(latents: Ragged, rows: Rows) -> TokenValues:
    own = [latents[row] for row in rows]
    return TokenValues.of(own, max(power_of_two(max(map(len, own))), _FEWEST_STATES))
