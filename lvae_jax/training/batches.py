"""The autoencoder's batch at any step."""

import numpy as np
from jaxtyping import Float

from lvae_jax.data.buckets import BucketedOrder
from lvae_jax.data.tokens import TokenRows, Tokens
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.config import Training
from lvae_jax.parallel.mesh import Layout


class Batches:
    def __init__(
        self,
        source: TokenRows | Float[np.ndarray, "rows pooled"],
        target: TokenRows,
        training: Training,
        layout: Layout,
    ) -> None:
        self._source, self._target, self._layout = source, target, layout
        sides = [side.lengths for side in (source, target) if isinstance(side, TokenRows)]
        self._order = order = BucketedOrder(
            np.max(sides, axis=0),
            buckets=training.buckets,
            batch_size=training.batch_size,
            seed=training.seed,
        )
        self.steps_per_epoch = order.steps_per_epoch
        self._size = layout.rows_for(min(training.batch_size, len(target)))

    def __call__(self, step: int) -> Batch:
        real, bucket = self._order[step]
        rows, length = np.resize(real, self._size), self._order.boundaries[bucket]

        def padded(side: TokenRows) -> Tokens:
            return side.padded(rows, min(length, side.longest))

        source = padded(self._source) if isinstance(self._source, TokenRows) else self._source[rows]
        weights = (np.arange(self._size) < len(real)).astype(np.float32)
        return self._layout.place_rows(Batch(source, padded(self._target), weights))
