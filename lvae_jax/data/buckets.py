"""Groups sentences of like length, so that a run compiles a few shapes and pads little."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Int

from lvae_jax.data.on_disk import DiskArray, row_blocks

Rows = Int[np.ndarray, " rows"]
Lengths = Callable[[slice], Rows]


def best_boundaries(counts: Mapping[int, int], most: int) -> list[int]:
    """At most `most` padded lengths, chosen so that the fewest tokens are computed.

    `counts` says how many sentences have each length.
    """
    values = sorted(counts)
    below = [0, *itertools.accumulate(counts[value] for value in values)]
    # plans[end]: the cost and boundaries of the best cover of the `end` shortest lengths
    plans: list[tuple[int, list[int]]] = [(0, [])]
    plans += [(below[i + 1] * value, [value]) for i, value in enumerate(values)]
    for _ in range(most - 1):
        plans = plans[:1] + [
            min(
                (cost + (below[end] - below[start]) * value, [*boundaries, value])
                for start, (cost, boundaries) in enumerate(plans[:end])
            )
            for end, value in enumerate(values, start=1)
        ]
    return plans[-1][1]


def usual_room(lengths: Rows, batch_size: int) -> int:
    """Places for the tokens of all but about one in a thousand batches drawn from `lengths`."""
    tokens = batch_size * lengths.mean() + 3 * lengths.std() * batch_size**0.5
    return 8 * math.ceil(tokens / 8)


class BucketedOrder:
    """Which sentences each step sees: a function of the seed and the step alone.

    An epoch holds each sentence once. What a bucket has left over after its full batches moves up
    to the next, so only one batch an epoch is short. No permutation is kept in memory:
    Grain computes each index when it is asked for.
    """

    def __init__(
        self, lengths: Lengths, rows: int, *, buckets: int, batch_size: int, seed: int
    ) -> None:
        self.steps_per_epoch = -(-rows // batch_size)
        counts: Counter[int] = Counter()
        for block in row_blocks(rows):
            counts.update(lengths(block).tolist())
        self.boundaries = best_boundaries(counts, min(buckets, self.steps_per_epoch))
        self._by_bucket, self._ends = DiskArray(np.int64), [0]
        for bucket in range(len(self.boundaries)):
            for block in row_blocks(rows):
                inside = np.searchsorted(self.boundaries, lengths(block)) == bucket
                self._by_bucket.append(block.start + np.flatnonzero(inside))
            self._ends.append(len(self._by_bucket))
        self._batch_size, self._seed = batch_size, seed
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle)

    def __getitem__(self, step: int) -> tuple[Rows, int]:
        """The rows of a step, counted from 0, and the padded length that all of them fit."""
        epoch, index = divmod(step, self.steps_per_epoch)
        places = np.asarray(self._epoch(epoch)[index])
        bucket = int(np.searchsorted(self._ends, places.max(), side="right")) - 1
        return self._by_bucket[places], self.boundaries[bucket]

    def samples(self, most: int = 4096) -> dict[int, Rows]:
        """By padded length, rows from all over that bucket."""
        spans = zip(self.boundaries, itertools.pairwise(self._ends), strict=True)
        return {
            length: self._by_bucket[np.arange(first, end, -(-(end - first) // most))]
            for length, (first, end) in spans
        }

    @property
    def shares(self) -> dict[int, float]:
        """By padded length, that bucket's share of the sentences."""
        return dict(zip(self.boundaries, np.diff(self._ends) / self._ends[-1], strict=True))

    def _shuffle(self, epoch: int) -> Sequence[Rows]:
        """Batches of places in the list of rows by bucket."""
        import grain  # slow to import, and only training needs it

        seeds = np.random.SeedSequence([self._seed, epoch]).generate_state(len(self._ends))
        buckets = [
            grain.MapDataset.range(*span).shuffle(int(seed))
            for span, seed in zip(itertools.pairwise(self._ends), seeds[1:], strict=True)
        ]
        batches = grain.MapDataset.concatenate(buckets).batch(self._batch_size, batch_fn=np.array)
        order: Sequence[Rows] = batches.shuffle(int(seeds[0]))
        return order


class Format1Order(BucketedOrder):
    """The order of runs of format 1, which must resume as they began."""

    def _shuffle(self, epoch: int) -> Sequence[Rows]:
        random = np.random.RandomState([self._seed, epoch])
        places = np.argsort(self._by_bucket[:])[random.permutation(len(self._by_bucket))]
        places = places[np.argsort(np.searchsorted(self._ends, places, "right"), kind="stable")]
        batches = np.split(places, range(self._batch_size, len(places), self._batch_size))
        return [batches[index] for index in random.permutation(len(batches))]
