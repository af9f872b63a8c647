"""Runs the steps of many edits so that one which is refused does not stop the others."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from lvae_jax.base.errors import InputError

Given = TypeVar("Given")
Made = TypeVar("Made")


class Batch:
    """Items and results are held by row. A row that fails has no result, and one of `errors`."""

    def __init__(self) -> None:
        self.errors: dict[int, InputError] = {}

    def each(self, step: Callable[[Given], Made], items: Mapping[int, Given]) -> dict[int, Made]:
        results = {}
        for row, item in items.items():
            try:
                results[row] = step(item)
            except InputError as error:
                self.errors[row] = error
        return results

    def together(
        self, step: Callable[[Sequence[Given]], Sequence[Made]], items: Mapping[int, Given]
    ) -> dict[int, Made]:
        """A refusal does not say whose it is, so the batch is halved until that row is alone."""
        rows = list(items.items())
        try:
            return dict(zip(items, step(list(items.values())), strict=True)) if rows else {}
        except InputError as error:
            if len(rows) == 1:
                self.errors[rows[0][0]] = error
                return {}
        first, second = dict(rows[: len(rows) // 2]), dict(rows[len(rows) // 2 :])
        return self.together(step, first) | self.together(step, second)
