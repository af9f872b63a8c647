"""The autoencoder's batches, from any step on."""

import contextlib
import sys
from collections.abc import Iterator

import numpy as np

from lvae_jax.data.buckets import BucketedOrder, Rows
from lvae_jax.data.on_disk import DiskArray, DiskTokens
from lvae_jax.data.tokens import Tokens
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.config import Training
from lvae_jax.parallel.mesh import Layout

_READ_AHEAD = 4


class Batches:
    def __init__(
        self,
        source: DiskTokens | DiskArray,
        target: DiskTokens,
        training: Training,
        layout: Layout,
        order: type[BucketedOrder] = BucketedOrder,
        micro_batches: int = 1,
    ) -> None:
        """`source` holds the encoder's tokens or its cached features."""
        self._source, self._target, self._layout = source, target, layout
        sides = [side for side in (source, target) if isinstance(side, DiskTokens)]
        self._order = order(
            lambda rows: np.max([side.lengths(rows) for side in sides], axis=0),
            len(target),
            buckets=training.buckets,
            batch_size=training.batch_size,
            seed=training.seed,
        )
        self.steps_per_epoch = self._order.steps_per_epoch
        self._size = layout.rows_for(min(training.batch_size, len(target)), micro_batches)
        self._own = layout.own_rows(self._size)

    @contextlib.contextmanager
    def __call__(self, first_step: int) -> Iterator[Iterator[Batch]]:
        """Grain reads a few batches ahead, in a thread, and sends them to the devices."""
        import grain

        steps = grain.MapDataset.range(first_step, sys.maxsize)
        options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=_READ_AHEAD)
        placed = steps.map(lambda step: self._layout.place_own_rows(self.read(step), self._size))
        with contextlib.closing(iter(placed.to_iter_dataset(options))) as batches:
            yield batches

    def read(self, step: int) -> Batch:
        """This host's rows. Every host computes the same order, and so the same length."""
        real, length = self._order[step]
        rows, source = np.resize(real, self._size)[self._own], self._source
        return Batch(
            source[rows] if isinstance(source, DiskArray) else _padded(source, rows, length),
            _padded(self._target, rows, length),
            weights=(self._own < len(real)).astype(np.float32),
        )


def _padded(side: DiskTokens, rows: Rows, length: int) -> Tokens:
    return side[rows].padded(np.arange(len(rows)), min(length, side.longest))
