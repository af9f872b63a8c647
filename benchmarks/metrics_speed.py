"""The eight disentanglement scores against scikit-learn: time, agreement, and growth with rows.

    python -m benchmarks.metrics_speed

Exits with status 1 below 10 times the reference's speed, or if ten times the rows cost more than
12 times the time. The reference fits its boosted trees on all cores, and takes minutes.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import lvae_jax as lvae
from benchmarks import metrics_reference

LEAST_SPEEDUP, MOST_GROWTH = 10, 12
VALUES = (2, 2, 2, 3, 3, 4, 4, 5)


def partly_mixed(rows: int, width: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """Each factor has a noisy dimension of its own, and leaks into all the others."""
    mixing = np.eye(len(VALUES), width) + np.random.default_rng(0).normal(
        0, 0.1, (len(VALUES), width)
    )
    random = np.random.default_rng(1)
    factors = random.integers(VALUES, size=(rows, len(VALUES)))
    return (factors @ mixing + random.normal(0, 0.4, (rows, width))).astype(np.float32), factors


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, dict[str, float]]:
    began = time.perf_counter()
    scores = {name: round(float(x), 4) for name, x in call(*arguments).items()}
    return round(time.perf_counter() - began, 3), scores


def ours(rows: int, repeats: int) -> dict[str, Any]:
    data = partly_mixed(rows)
    first, scores = timed(lvae.metrics.all_scores, *data)
    seconds = [timed(lvae.metrics.all_scores, *data)[0] for _ in range(repeats)]
    median = statistics.median(seconds)
    return {
        "rows": rows,
        "seconds": median,
        "runs": seconds,
        "compile_seconds": round(first - median, 1),
        "scores": scores,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--no-reference", action="store_true")
    options = parser.parse_args()

    jax.config.update("jax_enable_compilation_cache", False)
    small, large = ours(options.rows, 3), ours(10 * options.rows, 1)
    found = {
        "device": jax.devices()[0].device_kind,
        "cores": os.cpu_count(),
        "jax": jax.__version__,
    }
    found |= {"ours": [small, large], "growth": round(large["seconds"] / small["seconds"], 1)}
    if not options.no_reference:
        seconds, scores = timed(metrics_reference.all_scores, *partly_mixed(options.rows), -1)
        found["reference"] = {"seconds": seconds, "scores": scores}
        found["speedup"] = round(seconds / small["seconds"], 1)
    print(json.dumps(found, indent=2))
    sys.exit(found["growth"] > MOST_GROWTH or found.get("speedup", LEAST_SPEEDUP) < LEAST_SPEEDUP)


if __name__ == "__main__":
    main()
