"""A run's batches, from any step on."""

import abc
import contextlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from lvae_jax.backbones.architecture import Side
from lvae_jax.data.buckets import BucketedOrder, Lengths, Rows, usual_room
from lvae_jax.data.on_disk import DiskArray, DiskTokens
from lvae_jax.data.tokens import Tokens
from lvae_jax.heads.head import TaskBatch
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.config import Training
from lvae_jax.parallel.mesh import Layout

_READ_AHEAD = 4


class Features(Protocol):
    def __getitem__(self, rows: Rows) -> np.ndarray: ...


class StepBatches(abc.ABC):
    def __init__(
        self,
        lengths: Lengths,
        count: int,
        training: Training,
        layout: Layout,
        micro_batches: int,
        order: type[BucketedOrder] = BucketedOrder,
    ) -> None:
        self.order = order(
            lengths,
            count,
            buckets=training.buckets,
            batch_size=training.batch_size,
            seed=training.seed,
        )
        self.steps_per_epoch = self.order.steps_per_epoch
        self.size = layout.rows_for(min(training.batch_size, count), micro_batches)
        self._layout, self._own = layout, layout.own_rows(self.size)

    @contextlib.contextmanager
    def __call__(self, first_step: int) -> Iterator[Iterator[Any]]:
        """Grain reads a few batches ahead, in a thread, and sends them to the devices."""
        import grain

        steps = grain.MapDataset.range(first_step, sys.maxsize)
        options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=_READ_AHEAD)
        placed = steps.map(lambda step: self._layout.place_own_rows(self.read(step), self.size))
        with contextlib.closing(iter(placed.to_iter_dataset(options))) as batches:
            yield batches

    def read(self, step: int) -> Any:
        """This host's rows. Every host computes the same order, and so the same length."""
        return self.of(*self.order[step])

    @abc.abstractmethod
    def of(self, real: Rows, length: int) -> Any:
        """This host's share of the batch that holds the `real` rows, filled up with repeats."""

    def _weights(self, real: Rows) -> np.ndarray:
        return (self._own < len(real)).astype(np.float32)


class TaskBatches(StepBatches):
    def __init__(
        self,
        examples: Callable[[Rows, int], tuple[Any, Any]],
        lengths: Rows,
        training: Training,
        layout: Layout,
        micro_batches: int,
    ) -> None:
        """`examples` gives the inputs and targets of some rows, padded to a length."""
        super().__init__(lengths.__getitem__, len(lengths), training, layout, micro_batches)
        self._examples = examples

    def of(self, real: Rows, length: int) -> TaskBatch:
        rows = np.resize(real, self.size)[self._own]
        return TaskBatch(*self._examples(rows, length), self._weights(real))


class Batches(StepBatches):
    """An autoencoder's."""

    def __init__(
        self,
        source: DiskTokens | Features,
        target: DiskTokens,
        training: Training,
        layout: Layout,
        order: type[BucketedOrder] = BucketedOrder,
        micro_batches: int = 1,
        packable: Collection[Side] = (),
        labels: Mapping[str, DiskArray] | None = None,
        tags: DiskArray | None = None,
        values: np.ndarray | None = None,
    ) -> None:
        """`source` holds the encoder's tokens or its cached features."""
        self._source: Any = source
        self._labels, self._tags, self._values = labels or {}, tags, values
        self._tokens = dict[Side, DiskTokens](decoder=target)
        if isinstance(source, DiskTokens):
            self._tokens["encoder"] = source

        super().__init__(self._lengths, len(target), training, layout, micro_batches, order)
        whole = layout.mesh.size == micro_batches == 1  # or tokens would move between the parts
        self._rooms = {
            side: {
                length: usual_room(tokens[rows].lengths, self.size)
                for length, rows in self.order.samples().items()
            }
            for side, tokens in self._tokens.items()
            if whole and side in packable
        }

    def of(self, real: Rows, length: int) -> Batch:
        rows, source = np.resize(real, self.size)[self._own], self._source
        return Batch(
            self._padded("encoder", rows, length) if "encoder" in self._tokens else source[rows],
            self._padded("decoder", rows, length),
            weights=self._weights(real),
            labels={kind: own[rows] for kind, own in self._labels.items()} or None,
            tags=None if self._tags is None else self._tags[rows].astype(np.int32),
            values=None if self._values is None else self._values[rows],
        )

    def _lengths(self, rows: slice) -> Rows:
        return np.max([x.lengths(rows) for x in self._tokens.values()], axis=0)

    def _padded(self, side: Side, rows: Rows, length: int) -> Tokens:
        tokens = self._tokens[side]
        batch = tokens[rows].padded(np.arange(len(rows)), min(length, tokens.longest))
        return batch.packed_into(self._rooms[side][length]) if side in self._rooms else batch
