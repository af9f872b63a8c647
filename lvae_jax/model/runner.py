"""Runs the network over any number of rows, in a few shapes that are each compiled once."""

import dataclasses
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Bool, Float, Int

from lvae_jax.backbones.architecture import Side
from lvae_jax.base.notices import Tally
from lvae_jax.bottlenecks.bottleneck import LatentSpace
from lvae_jax.data.tokens import TokenRows, Tokens
from lvae_jax.distributions.gaussian import DiagonalGaussian
from lvae_jax.generation.strategy import Decoding
from lvae_jax.model.autoencoder import Autoencoder
from lvae_jax.model.blueprint import Blueprint
from lvae_jax.model.compiled import power_of_two, run
from lvae_jax.nn.precision import Turned
from lvae_jax.nn.weights import Weights
from lvae_jax.parallel.mesh import Layout

Rows = Int[np.ndarray, " batch"]
Latents = Float[np.ndarray, "rows latent"]
Tags = Int[np.ndarray, "rows words"] | None

_ROWS_PER_CPU, _ROWS_PER_ACCELERATOR = 64, 256
_SHORTEST = 16
_LEAST_ROOM = 64
_DECODER_KERNEL = r"decoder/backbone/blocks/.*/kernel"
_MOST_BYTES_COPIED = 1 << 30
_NO_TOKEN = -1
_DONE = {"generate": "decoded", "nll": "scored"}


@dataclasses.dataclass(frozen=True)
class Runner:
    blueprint: Blueprint
    weights: Weights
    layout: Layout
    batch_size: int | None = None
    """The most rows that run together. By default, as many as suit the devices."""

    @functools.cached_property
    def network(self) -> Autoencoder:
        return self.blueprint.skeleton.fill(self.weights)

    @functools.cached_property
    def bottleneck(self) -> LatentSpace:
        """Whole on this host, for small computations that need no batching."""
        graph, weights = nnx.split(self.network.bottleneck)
        return nnx.merge(graph, jax.tree.map(jnp.asarray, self.layout.fetch(weights)))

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
            method, tokens.lengths, lambda rows: (inputs(rows), *_of(tags, rows)), tally=tally
        )

    def prior(self, tags: Tags) -> DiagonalGaussian | None:
        """Each row's, if it depends on the tags."""
        if tags is None:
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
    ) -> list[str]:
        """Rows that end together run faster together, so expected `lengths` help."""
        tokenizer = self.blueprint.tokenizers["decoder"]
        stops = self.blueprint.config.decoder.stop_at_end
        limits = np.full(len(z), self.blueprint.max_length("decoder"))
        ids = self._generated(
            z, decoding, seed, tokenizer.end if stops else _NO_TOKEN, limits, lengths, tags
        )
        return tokenizer.decode(ids, stop_at_end=stops)

    def ids_of_length(self, z: Latents, lengths: Rows) -> Int[np.ndarray, "rows length"]:
        """Greedy, and negative from `lengths` on: a trained model's work, whatever the weights."""
        return self._generated(z, Decoding(), 0, _NO_TOKEN, lengths, None)

    def _generated(
        self,
        z: Latents,
        decoding: Decoding,
        seed: int,
        end: int | None,
        limits: Rows,
        expected: Rows | None,
        tags: Tags = None,
    ) -> Int[np.ndarray, "rows length"]:
        def inputs(rows: Rows) -> tuple[Any, ...]:
            own_limits = np.where(_is_filler(rows), 0, limits[rows]).astype(np.int32)
            seeds = np.full(len(rows), seed, np.uint32)
            return z[rows], seeds, rows.astype(np.uint32), own_limits, *_of(tags, rows)

        sparing = self._is_sparing("decoder")
        turning = sparing and self.blueprint.precision == "float32" and len(z) * decoding.beams > 1
        runner = self._turned if turning else self
        return runner._all(
            Autoencoder.generate,
            np.zeros(len(z)) if expected is None else expected,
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
    def _turned(self) -> "Runner":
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

    def _padder(self, tokens: TokenRows, side: Side) -> Callable[[Rows], Tokens]:
        longest = self.blueprint.max_length(side) + self.blueprint.tokenizers[side].markers

        def pad(rows: Rows) -> Tokens:
            length = max(_SHORTEST, power_of_two(tokens.lengths[rows].max()))
            batch = tokens.padded(rows, min(length, longest))
            if not self._is_sparing(side):
                return batch
            batch.mask[_is_filler(rows)] = False
            return batch.packed_into(_room_for(int(batch.mask.sum())))

        return pad

    def _all(
        self,
        method: Callable[..., Any],
        lengths: np.ndarray,
        inputs: Callable[[Rows], tuple[Any, ...]],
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


def _of(tags: Tags, rows: Rows) -> tuple[np.ndarray, ...]:
    return () if tags is None else (tags[rows],)


def _is_filler(rows: Rows) -> Bool[np.ndarray, " batch"]:
    return np.arange(len(rows)) >= len(np.unique(rows))


def _room_for(tokens: int) -> int:
    """One of eight sizes between two powers of two."""
    unit = max(_LEAST_ROOM, power_of_two(tokens) // 16)
    return max(-(-tokens // unit), 1) * unit
