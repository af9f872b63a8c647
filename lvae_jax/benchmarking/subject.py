"""A recipe made ready to be timed, on one batch from each bucket of its training text."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from lvae_jax.backbones.architecture import Side
from lvae_jax.benchmarking.flops import flops
from lvae_jax.benchmarking.timing import TASKS, Load
from lvae_jax.data.buckets import Rows
from lvae_jax.data.on_disk import DiskTexts, DiskTokens
from lvae_jax.model import first_weights
from lvae_jax.model.autoencoder import Batch
from lvae_jax.model.blueprint import SIDES
from lvae_jax.model.config import Config
from lvae_jax.model.resolve import outline, resolve
from lvae_jax.model.runner import Runner
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.weights import Fitted, Frozen
from lvae_jax.parallel.mesh import Layout
from lvae_jax.training.batches import Batches
from lvae_jax.training.features import tokenized
from lvae_jax.training.optimizer import optimizer_of
from lvae_jax.training.step import State, first_state, make_step


class Lot(NamedTuple):
    """The sentences of one batch."""

    texts: list[str]
    batch: Batch
    lengths: dict[Side, Rows]
    share: float
    """Of an epoch's batches that are like this one."""


@dataclasses.dataclass(frozen=True)
class _Features:
    runner: Runner
    tokens: DiskTokens

    def __getitem__(self, rows: Rows) -> np.ndarray:
        return self.runner.pooled(self.tokens[rows])


class Subject:
    """It runs what `lvae train`, `encode` and `decode` run. Each method waits for its result."""

    def __init__(
        self,
        config: Config,
        texts: Sequence[str],
        layout: Layout,
        execution: Execution,
        *,
        random_weights: bool = False,
    ) -> None:
        self.blueprint = blueprint = (outline if random_weights else resolve)(config, texts)
        self.layout, training, skeleton = layout, config.training, blueprint.skeleton
        if random_weights:
            self._fixed = first_weights.random_weights(skeleton.shapes(Frozen, Fitted), layout)
            trained = first_weights.random_weights(skeleton.shapes(nnx.Param), layout)
        else:
            self._fixed = first_weights.frozen_weights(blueprint, layout)
            self._fixed |= first_weights.initial_fitted_weights(blueprint, layout)
            trained = first_weights.initial_trained_weights(blueprint, layout)
        optimizer = optimizer_of(blueprint)
        self._state = first_state(trained, optimizer, layout)
        self._step = make_step(skeleton, config.terms, optimizer, training, layout, execution)
        self._runner: Runner | None = None
        self.lots = self._lots(texts, execution.micro_batches)
        shape = (len(self.lots[0].texts), skeleton.abstract.bottleneck.size)
        self._z = np.random.default_rng(0).standard_normal(shape, np.float32)

    @property
    def runner(self) -> Runner:
        """With the weights as they are now."""
        if self._runner is None:
            weights, rows = self._state.trained | self._fixed, self.blueprint.config.training
            self._runner = Runner(self.blueprint, weights, self.layout, rows.batch_size)
        return self._runner

    def train(self, lot: Lot) -> None:
        self._runner = None
        when = np.int32(0), np.float32(0.5)
        self._state, _ = self._step(self._state, self._fixed, lot.batch, *when)
        jax.block_until_ready(self._state)

    def stop_training(self) -> None:
        """Frees the optimiser's state, which no process that encodes or decodes would hold."""
        self._state = State(self._state.trained, ())

    def encode(self, lot: Lot) -> np.ndarray:
        tokens = self.blueprint.tokenize(lot.texts, "encoder")
        return self.runner.means(tokens, self.blueprint.spelled(lot.texts))

    def decode(self, lot: Lot) -> list[str]:
        """Each row ends where its sentence does, as it would after training."""
        ids = self.runner.ids_of_length(self._z, lot.lengths["decoder"])
        tokenizer = self.blueprint.tokenizers["decoder"]
        return tokenizer.decode(np.where(ids < 0, tokenizer.end or 0, ids))

    def loads(self, lot: Lot) -> dict[str, Load]:
        count, tokens = len(lot.texts), {side: int(x.sum()) for side, x in lot.lengths.items()}
        return {
            task: Load(
                lot.share,
                count,
                tokens["encoder" if task == "encode" else "decoder"],
                flops(self.blueprint, task, count, tokens),
            )
            for task in TASKS
        }

    def _lots(self, texts: Sequence[str], parts: int) -> list[Lot]:
        blueprint, layout, training = self.blueprint, self.layout, self.blueprint.config.training
        tokens = tokenized(blueprint, DiskTexts(texts))
        source: Any = tokens["encoder"]
        if blueprint.skeleton.abstract.reads_features:
            source = _Features(self.runner, source)
        batches = Batches(
            source,
            tokens["decoder"],
            training,
            layout,
            micro_batches=parts,
            packable=blueprint.wide_sides,
        )
        lots, random = [], np.random.default_rng(0)
        for length, sample in batches.order.samples().items():
            rows = np.resize(random.permutation(sample), min(training.batch_size, len(texts)))
            batch = layout.place_own_rows(batches.of(rows, length), batches.size)
            lengths = {side: tokens[side][rows].lengths for side in SIDES}
            share = float(batches.order.shares[length])
            lots.append(Lot([texts[row] for row in rows], batch, lengths, share))
        return lots
