"""The autoencoder's batches, from any step on."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from typing import Any, Protocol

import numpy as np

from lvae_jax.backbones.architecture import Side
from lvae_jax.data.buckets import BucketedOrder, Rows, usual_room
from lvae_jax.data.on_disk import DiskTokens
from lvae_jax.data.tokens import Tokens
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.config import Training
from lvae_jax.parallel.mesh import Layout

_READ_AHEAD = 4


class Features(Protocol):
    def __getitem__(self, rows: Rows) -> np.ndarray: ...


class Batches:
    def __init__(
        self,
        source: DiskTokens | Features,
        target: DiskTokens,
        training: Training,
        layout: Layout,
        order: type[BucketedOrder] = BucketedOrder,
        micro_batches: int = 1,
        packable: Collection[Side] = (),
    ) -> None:
        """`source` holds the encoder's tokens or its cached features."""
        self._source: Any = source
        self._layout, self._tokens = layout, dict[Side, DiskTokens](decoder=target)
        if isinstance(source, DiskTokens):
            self._tokens["encoder"] = source
        self.order = order(
            lambda rows: np.max([x.lengths(rows) for x in self._tokens.values()], axis=0),
            len(target),
            buckets=training.buckets,
            batch_size=training.batch_size,
            seed=training.seed,
        )
        self.steps_per_epoch = self.order.steps_per_epoch
        self.size = layout.rows_for(min(training.batch_size, len(target)), micro_batches)
        self._own = layout.own_rows(self.size)
        whole = layout.mesh.size == micro_batches == 1  # or tokens would move between the parts
        self._rooms = {
            side: {
                length: usual_room(tokens[rows].lengths, self.size)
                for length, rows in self.order.samples().items()
            }
            for side, tokens in self._tokens.items()
            if whole and side in packable
        }

    @contextlib.contextmanager
    def __call__(self, first_step: int) -> Iterator[Iterator[Batch]]:
        """Grain reads a few batches ahead, in a thread, and sends them to the devices."""
        import grain

        steps = grain.MapDataset.range(first_step, sys.maxsize)
        options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=_READ_AHEAD)
        placed = steps.map(lambda step: self._layout.place_own_rows(self.read(step), self.size))
        with contextlib.closing(iter(placed.to_iter_dataset(options))) as batches:
            yield batches

    def read(self, step: int) -> Batch:
        """This host's rows. Every host computes the same order, and so the same length."""
        return self.of(*self.order[step])

    def of(self, real: Rows, length: int) -> Batch:
        rows, source = np.resize(real, self.size)[self._own], self._source
        return Batch(
            self._padded("encoder", rows, length) if "encoder" in self._tokens else source[rows],
            self._padded("decoder", rows, length),
            weights=(self._own < len(real)).astype(np.float32),
        )

    def _padded(self, side: Side, rows: Rows, length: int) -> Tokens:
        tokens = self._tokens[side]
        batch = tokens[rows].padded(np.arange(len(rows)), min(length, tokens.longest))
        return batch.packed_into(self._rooms[side][length]) if side in self._rooms else batch
