"""The sentences that are probed: distinct ones, drawn evenly from all of the data."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name, text_column, to_example
from lvae_jax.data.sources import Data, stream_examples
from lvae_jax.data.splits import stable_rank

Records = Iterable[Mapping[str, Any]]


def read_sample(
    data: Data | Records, column: str | None, limit: int, seed: int
) -> tuple[list[Example], int]:
    """In an order that the seed decides, and the number of rows read.

    Of a repeated sentence only the first is kept, lest a probe be tested on what it learned from.
    """
    kept: dict[str, Example] = {}
    last_first: list[tuple[int, str]] = []
    rows = 0
    for example in _examples(data, column):
        rows += 1
        if example.text not in kept:
            kept[example.text] = example
            heapq.heappush(last_first, (-stable_rank(f"probe {seed} {example.text}"), example.text))
            if len(kept) > limit:
                del kept[heapq.heappop(last_first)[1]]
    return [kept[text] for _, text in sorted(last_first, reverse=True)], rows


def _examples(data: Any, column: str | None) -> Iterator[Example]:
    if isinstance(data, str) or not isinstance(data, Iterable):
        return stream_examples(data, "test", column)
    items = iter(data)
    first = list(itertools.islice(items, 1))
    items = itertools.chain(first, items)
    if not (first and isinstance(first[0], Mapping)):
        return stream_examples(items, "test", column)
    return (_record(item, column, f"record {n}") for n, item in enumerate(items, start=1))


def _record(item: Any, column: str | None, where: str) -> Example:
    if not isinstance(item, Mapping):
        raise InputError(f"{where}: expected a dictionary, not {type(item).__name__}")
    values = {
        plain_name(str(k)): x.tolist() if hasattr(x, "tolist") else x for k, x in item.items()
    }
    return to_example(values, text_column(values, column, where), where)
