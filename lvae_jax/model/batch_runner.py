"""Runs any network over any number of rows, in batches of a few shapes."""

import dataclasses
import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Bool, Float, Int

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.errors import InputError
from lvae_jax.base.notices import Tally
from lvae_jax.generation.search import FREE
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.base_blueprint import BaseBlueprint
from lvae_jax.model.compiled import power_of_two, run
from lvae_jax.nn.precision import Turned
from lvae_jax.nn.weights import M, Weights
from lvae_jax.parallel.mesh import Layout

Rows = Int[np.ndarray, " batch"]
Inputs = Callable[[Rows], tuple[Any, ...]]
B = TypeVar("B", bound=BaseBlueprint[Any])

NO_TOKEN = -1
_ROWS_PER_CPU, _ROWS_PER_ACCELERATOR = 64, 256
_DECODER_KERNEL = r"decoder/backbone/blocks/.*/kernel"
_MOST_BYTES_COPIED = 1 << 30
_DONE = {"generate": "decoded", "nll": "scored"}


@dataclasses.dataclass(frozen=True)
class BatchRunner(Generic[B]):
    blueprint: B
    weights: Weights
    layout: Layout
    batch_size: int | None = None
    """The most rows that run together. By default, as many as suit the devices."""

    @functools.cached_property
    def truncating(self) -> Self:
        """With the same weights, and a blueprint that cuts long sentences."""
        return dataclasses.replace(self, blueprint=self.blueprint.with_truncation())

    def word_vectors(self, words: Sequence[str]) -> Float[np.ndarray, "words embed"]:
        table, pieces = self._word_pieces, self.blueprint.tokenizers["encoder"].pieces(words)
        vectors = [table[ids].sum(axis=0, dtype=np.float32) / max(len(ids), 1) for ids in pieces]
        return np.reshape(vectors, (len(pieces), table.shape[1]))

    @functools.cached_property
    def _word_pieces(self) -> Float[np.ndarray, "vocab embed"]:
        encoder = self.blueprint.skeleton.fill(self.weights).encoder
        return np.asarray(self.layout.fetch(encoder.backbone.tokens.table[...]))

    def on_this_host(self, module: M) -> M:
        """Whole, for small computations that need no batching."""
        graph, weights = nnx.split(module)
        return nnx.merge(graph, jax.tree.map(jnp.asarray, self.layout.fetch(weights)))

    def _forced(self, openings: Sequence[str]) -> Int[np.ndarray, "rows length"] | None:
        """The tokens that make each row begin with its text, unless none has any."""
        if not any(openings):
            return None
        forced = np.full((len(openings), self.blueprint.max_length("decoder")), FREE, np.int32)
        for row, ids in zip(
            forced, self.blueprint.tokenizers["decoder"].pieces(openings), strict=True
        ):
            if len(ids) >= len(row):
                raise InputError(f"the prompt has {len(ids)} tokens, but max_length is {len(row)}")
            row[: len(ids)] = ids
        return forced

    def _said(
        self,
        given: Inputs,
        expected: np.ndarray,
        decoding: Decoding,
        seed: int,
        draws: Rows | None = None,
    ) -> list[str]:
        """Rows that end together run faster together, so `expected` lengths help."""
        tokenizer = self.blueprint.tokenizers["decoder"]
        stops = self.blueprint.skeleton.abstract.decoder.stop_at_end
        limits = np.full(len(expected), self.blueprint.max_length("decoder"))
        end = tokenizer.end if stops else NO_TOKEN
        ids = self._generated(given, expected, decoding, seed, end, limits, draws)
        return tokenizer.decode(ids, stop_at_end=stops)

    def _generated(
        self,
        given: Inputs,
        expected: np.ndarray,
        decoding: Decoding,
        seed: int,
        end: int | None,
        limits: Rows,
        draws: Rows | None = None,
    ) -> Int[np.ndarray, "rows length"]:
        """`given` makes the first argument of the network's `generate`, and any after `limits`."""

        def inputs(rows: Rows) -> tuple[Any, ...]:
            own_limits = np.where(is_filler(rows), 0, limits[rows]).astype(np.int32)
            seeds, (first, *rest) = np.full(len(rows), seed, np.uint32), given(rows)
            own_draws = rows if draws is None else draws[rows]
            return first, seeds, own_draws.astype(np.uint32), own_limits, *rest

        sparing, steps = self._is_sparing("decoder"), len(limits) * decoding.beams
        turning = sparing and self.blueprint.precision == "float32" and steps > 1
        return (self._turned if turning else self)._all(
            type(self.blueprint.skeleton.abstract).generate,
            expected,
            inputs,
            copies=decoding.beams,
            decoding=decoding,
            end=end,
            length=self.blueprint.max_length("decoder"),
            retiring=sparing,
        )

    def _is_sparing(self, side: Side) -> bool:
        """On one CPU every row and token takes time, so less of them is worth more shapes."""
        alone = self.layout.platform == "cpu" and self.layout.mesh.size == 1
        return alone and side in self.blueprint.wide_sides

    @functools.cached_property
    def _turned(self) -> Self:
        """With a copy of the decoder's kernels in the order that suits a few rows at a time."""
        kernels = {
            name: weight
            for name, weight in self.weights.items()
            if name in self.blueprint.pretrained_names and re.fullmatch(_DECODER_KERNEL, name)
        }
        if sum(kernel.nbytes for kernel in kernels.values()) > _MOST_BYTES_COPIED:
            return self
        turned: dict[str, Any] = {name: Turned(kernel.T) for name, kernel in kernels.items()}
        return dataclasses.replace(self, weights=self.weights | turned)

    def _all(
        self,
        method: Callable[..., Any],
        lengths: np.ndarray,
        inputs: Inputs,
        copies: int = 1,
        tally: Tally | None = None,
        **options: Any,
    ) -> Any:
        """The outputs of `method`, in the order of the inputs."""
        per_device = _ROWS_PER_CPU if jax.default_backend() == "cpu" else _ROWS_PER_ACCELERATOR
        most = self.batch_size or max(1, per_device // copies) * self.layout.row_shards
        size = self.layout.rows_for(min(most, power_of_two(len(lengths))))
        order = np.argsort(lengths, kind="stable")
        tally = tally or Tally(_DONE.get(method.__name__, "encoded"), len(order))
        batches = []
        for done in range(0, len(order), size):
            rows = order[done : done + size]
            program = self.blueprint.skeleton, self.layout, method, tuple(options.items())
            outputs = run(*program, self.weights, inputs(np.resize(rows, size)))  # with repeats
            batches.append(jax.tree.map(operator.itemgetter(slice(len(rows))), outputs))
            tally.add(len(rows))
        place = np.argsort(order)
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[place], *batches)


def is_filler(rows: Rows) -> Bool[np.ndarray, " batch"]:
    return np.arange(len(rows)) >= len(np.unique(rows))
