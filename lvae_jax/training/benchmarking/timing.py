"""From the seconds that some batches took to rates, with their spread."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

TASKS = ("train", "encode", "decode")


class Load(NamedTuple):
    """What one batch asks for."""

    share: float
    """Of an epoch's batches that are like it."""
    sentences: int
    tokens: int
    flops: int


def seconds_of(work: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def rates(
    loads: Sequence[Load],
    first: Sequence[float],
    rounds: Sequence[Sequence[float]],
    peaks: Sequence[float],
) -> dict[str, Any]:
    """Of an epoch. `first` and each round have a time a batch; `peaks` has FLOP/s a round.

    `first` includes compiling, and may leave out the later batches.
    """

    def typical(values: Sequence[float]) -> float:
        return sum(load.share * value for load, value in zip(loads, values, strict=True))

    _, sentences, tokens, flops = map(typical, zip(*loads, strict=True))
    seconds = [typical(times) for times in rounds]
    each = [sentences / x for x in seconds]
    usual = map(statistics.median, zip(*rounds, strict=True))
    rate = statistics.median(each)
    return {
        "sentences_per_second": rate,
        "tokens_per_second": rate * tokens / sentences,
        "sentences_per_second_by_round": each,
        "spread": (max(each) - min(each)) / rate,
        "compile_seconds": max(sum(a - b for a, b in zip(first, usual, strict=False)), 0.0),
        "flops_per_second": rate * flops / sentences,
        "share_of_peak": statistics.median(
            flops / x / peak for x, peak in zip(seconds, peaks, strict=True)
        ),
    }
