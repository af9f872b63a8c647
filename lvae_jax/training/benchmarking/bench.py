"""`lvae bench`: times a recipe's three tasks, one after another."""

import statistics
from collections.abc import Sequence
from typing import Any

from lvae_jax.base.notices import log
from lvae_jax.models.config import AnyConfig, Config
from lvae_jax.nn.device import use_compilation_cache
from lvae_jax.nn.execution import Execution
from lvae_jax.nn.parallel.connection import connect
from lvae_jax.nn.parallel.mesh import Layout
from lvae_jax.training.benchmarking.machine import machine, peak_bytes, peak_flops
from lvae_jax.training.benchmarking.timing import TASKS, rates, seconds_of
from lvae_jax.training.benchmarking.workload import Workload
from lvae_jax.training.example_batches import example_spec


def bench(
    config: AnyConfig,
    base: Config,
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
    spec = example_spec(config, texts, base, described=random_weights)
    workload = Workload(spec, texts, layout, execution, random_weights=random_weights)
    precision, batches = workload.spec.precision, workload.batches
    found: dict[str, Any] = dict.fromkeys(TASKS)  # a model without a decoder leaves one None
    every_peak = []
    for task in workload.tasks:
        log.info(f"timing {task}: {len(batches)} batches, {rounds} rounds")
        work = getattr(workload, task)
        first, times, peaks = [seconds_of(work, batch) for batch in batches], [], []
        for _ in range(rounds):  # the peak too, since a shared machine's speed drifts
            times.append([seconds_of(work, batch) for batch in batches])
            peaks.append(peak_flops(precision, layout))
        found[task] = rates([workload.loads(batch)[task] for batch in batches], first, times, peaks)
        every_peak += peaks
        workload.stop_training()
    return found | {
        "peak_flops_per_second": statistics.median(every_peak),
        "peak_bytes": peak_bytes(),
        "precision": precision,
        "batch_size": len(batches[0].texts),
        "mesh": dict(layout.mesh.shape),
        "random_weights": random_weights,
        "machine": machine(),
        "config": config.to_json(),
    }
