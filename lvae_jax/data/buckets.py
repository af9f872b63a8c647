"""Groups sentences of like length, so that a run compiles a few shapes and pads little."""

import functools

import numpy as np
from jaxtyping import Int

Rows = Int[np.ndarray, " rows"]


def best_boundaries(lengths: Rows, most: int) -> list[int]:
    """At most `most` padded lengths, chosen so that the fewest tokens are computed."""
    values, counts = np.unique(lengths, return_counts=True)
    below = np.concatenate([[0], counts.cumsum()])
    # plans[end]: the cost and boundaries of the best cover of the `end` shortest lengths
    plans: list[tuple[int, list[int]]] = [(0, [])]
    plans += [(int(below[i + 1] * value), [int(value)]) for i, value in enumerate(values)]
    for _ in range(most - 1):
        plans = plans[:1] + [
            min(
                (cost + int((below[end] - below[start]) * value), [*boundaries, int(value)])
                for start, (cost, boundaries) in enumerate(plans[:end])
            )
            for end, value in enumerate(values, start=1)
        ]
    return plans[-1][1]


class BucketedOrder:
    """Which sentences each step sees: a function of the seed and the step alone.

    An epoch holds each sentence once. What a bucket has left over after its full batches moves up
    to the next, so only one batch an epoch is short.
    """

    def __init__(self, lengths: Rows, *, buckets: int, batch_size: int, seed: int) -> None:
        self.steps_per_epoch = -(-len(lengths) // batch_size)
        self.boundaries = best_boundaries(lengths, min(buckets, self.steps_per_epoch))
        self.bucket_of = np.searchsorted(self.boundaries, lengths)
        self._batch_size, self._seed = batch_size, seed
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle)

    def __getitem__(self, step: int) -> tuple[Rows, int]:
        """The rows of a step, counted from 0, and the bucket that all of them fit."""
        epoch, index = divmod(step, self.steps_per_epoch)
        rows = self._epoch(epoch)[index]
        return rows, int(self.bucket_of[rows].max())

    def _shuffle(self, epoch: int) -> list[Rows]:
        random = np.random.RandomState([self._seed, epoch])
        shuffled = random.permutation(len(self.bucket_of))
        by_bucket = shuffled[np.argsort(self.bucket_of[shuffled], kind="stable")]
        batches = np.split(by_bucket, range(self._batch_size, len(by_bucket), self._batch_size))
        return [batches[index] for index in random.permutation(len(batches))]
