"""`lvae bench`: times a recipe's three tasks, one after another."""

import statistics
from collections.abc import Sequence
from typing import Any

from lvae_jax.base.notices import log
from lvae_jax.benchmarking.machine import machine, peak_bytes, peak_flops
from lvae_jax.benchmarking.subject import Subject
from lvae_jax.benchmarking.timing import TASKS, rates, seconds_of
from lvae_jax.model.config import Config
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.execution import Execution
from lvae_jax.parallel.connection import connect
from lvae_jax.parallel.mesh import Layout


def bench(
    config: Config,
    texts: Sequence[str],
    mesh: str | None,
    execution: Execution,
    *,
    rounds: int,
    random_weights: bool,
) -> dict[str, Any]:
    connect()
    layout = Layout.parse(mesh)
    use_compilation_cache()
    subject = Subject(config, texts, layout, execution, random_weights=random_weights)
    precision, lots = subject.blueprint.precision, subject.lots
    found: dict[str, Any] = {}
    every_peak = []
    for task in TASKS:
        log.info(f"timing {task}: {len(lots)} batches, {rounds} rounds")
        work = getattr(subject, task)
        first, times, peaks = [seconds_of(work, lot) for lot in lots], [], []
        for _ in range(rounds):  # the peak too, since a shared machine's speed drifts
            times.append([seconds_of(work, lot) for lot in lots])
            peaks.append(peak_flops(precision, layout))
        found[task] = rates([subject.loads(lot)[task] for lot in lots], first, times, peaks)
        every_peak += peaks
        subject.stop_training()
    return found | {
        "peak_flops_per_second": statistics.median(every_peak),
        "peak_bytes": peak_bytes(),
        "precision": precision,
        "batch_size": len(lots[0].texts),
        "mesh": dict(layout.mesh.shape),
        "random_weights": random_weights,
        "machine": machine(),
        "config": config.to_json(),
    }
