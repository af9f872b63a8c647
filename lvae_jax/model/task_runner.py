"""Runs a network whose outputs are as long as its inputs, in a few shapes."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from lvae_jax.base.notices import Tally
from lvae_jax.data.buckets import Rows
from lvae_jax.model.batch_runner import B, BatchRunner
from lvae_jax.model.compiled import power_of_two, run
from lvae_jax.model.task import TaskBlueprint

_PLACES_PER_CPU, _PLACES_PER_ACCELERATOR = 1024, 8192
_SHORTEST = 8


@dataclasses.dataclass(frozen=True)
class RowRunner(BatchRunner[B]):
    def each(
        self,
        method: Callable[..., Any],
        lengths: Rows,
        inputs: Callable[[Rows, int], tuple[Any, ...]],
        tally: Tally | None = None,
    ) -> list[Any]:
        """What `method` gives for each row. `inputs` pads the given rows to the given length."""
        places = _PLACES_PER_CPU if self.layout.platform == "cpu" else _PLACES_PER_ACCELERATOR
        waiting, results = np.argsort(-lengths, kind="stable"), [None] * len(lengths)
        while len(waiting):
            length = _padded_length(lengths[waiting[0]])
            most = max(places // length, 1) * self.layout.row_shards
            size = self.layout.rows_for(min(most, power_of_two(len(lengths))))
            rows, waiting = waiting[:size], waiting[size:]
            program = self.blueprint.skeleton, self.layout, method, ()
            outputs = run(*program, self.weights, inputs(np.resize(rows, size), length))
            for place, row in enumerate(rows):
                results[row] = jax.tree.map(operator.itemgetter(place), outputs)
            if tally:
                tally.add(len(rows))
        return results


@dataclasses.dataclass(frozen=True)
class TaskRunner(RowRunner[TaskBlueprint]):
    """Of an encoder with a head."""


def _padded_length(least: int) -> int:
    """A power of two or, from 24 on, three quarters of one."""
    whole = max(power_of_two(least), _SHORTEST)
    return whole * 3 // 4 if whole > 16 and least <= whole * 3 // 4 else whole
