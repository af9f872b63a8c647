"""The sentences that are probed: distinct ones, drawn evenly from all that a model has not seen."""

import heapq
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from lvae_jax.data.example import Example
from lvae_jax.data.sources import Data, data_name
from lvae_jax.data.splits import stable_rank, wording
from lvae_jax.data.unreadable import naming_origins
from lvae_jax.probes.subject import check_readable
from lvae_jax.runtime.codec import Codec
from lvae_jax.runtime.evaluation.held_out_rows import chosen_rows
from lvae_jax.runtime.evaluation.readable import truncates

_ROWS_COMPARED = 100_000


class Sample(NamedTuple):
    examples: list[Example]
    facts: dict[str, Any]
    """The `data` of `results.json`."""


def probed_sample(
    codecs: Collection[Codec],
    data: Data,
    *,
    column: str | None,
    limit: int,
    seed: int,
    include_seen: bool,
    truncate: bool,
) -> Sample:
    """The same for all the codecs, each of which must be able to read it."""
    chosen = chosen_rows(codecs, data, column, _ROWS_COMPARED, include_seen)
    examples, rows = distinct_sample(chosen.examples, limit, seed)
    if not truncates(data, truncate):
        with naming_origins(examples):
            check_readable(codecs, [example.text for example in examples])
    facts = {"name": data_name(data, "a list"), "rows": rows, "sentences": len(examples)}
    return Sample(examples, facts | chosen.label)


def distinct_sample(
    examples: Iterable[Example], limit: int, seed: int
) -> tuple[list[Example], int]:
    """In an order that the seed decides, and the number of rows read.

    Of sentences with the same wording only one is kept, lest a probe be tested on what it learned
    from.
    """
    kept: dict[str, Example] = {}
    last_first: list[tuple[int, str]] = []
    rows = 0
    for example in examples:
        rows += 1
        if (key := wording(example.text)) not in kept:
            kept[key] = example
            heapq.heappush(last_first, (-stable_rank(f"probe {seed} {example.text}"), key))
            if len(kept) > limit:
                del kept[heapq.heappop(last_first)[1]]
    return [kept[key] for _, key in sorted(last_first, reverse=True)], rows
