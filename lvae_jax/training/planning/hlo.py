"""Counts a program's matrix products and collective traffic from its HLO text.

XLA's own cost analysis counts the body of a loop once, however often it runs.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

COLLECTIVES = ("all-gather", "all-reduce", "reduce-scatter", "all-to-all", "collective-permute")

_HEADER = re.compile(r"(ENTRY )?%?([\w.-]+) .*\{$")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%?([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*)")
_ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\w*\[([\d,]*)\]")
_CALLED = re.compile(
    r"(?:calls|to_apply|body|true_computation)=%?([\w.-]+)|computations=\{%?([\w.-]+)"
)


class Array(NamedTuple):
    item_bytes: int
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Instruction(NamedTuple):
    results: list[Array]
    opcode: str
    rest: str


class Program:
    def __init__(self, text: str) -> None:
        self._computations: dict[str, dict[str, Instruction]] = defaultdict(dict)
        name = self._entry = ""
        for line in text.splitlines():
            if found := _INSTRUCTION.match(line):
                self._computations[name][found[1]] = Instruction(
                    _arrays(found[2]), found[3], found[4]
                )
            elif found := _HEADER.match(line):
                name = found[2]
                self._entry = name if found[1] else self._entry

    def flops(self) -> int:
        """Of the matrix products, in a program that has not been optimised yet."""
        total = 0
        for times, step, scope in self._executed(self._entry, 1):
            if step.opcode == "dot":
                [left] = scope[re.split("[,)]", step.rest)[0].lstrip("%")].results
                axes = re.findall(r"lhs_contracting_dims=\{([\d,]*)", step.rest)
                depth = math.prod(left.shape[axis] for axis in _numbers("".join(axes)))
                total += times * 2 * step.results[0].size * depth
        return total

    def collectives(self) -> list[tuple[str, int, list[Array]]]:
        """Each one's kind, how often it runs, and what one device gets from it."""
        found: dict[str | int, tuple[str, int, list[Array]]] = {}
        for times, step, _ in self._executed(self._entry, 1):
            kind = step.opcode.removesuffix("-done")  # the start of a pair also lists its inputs
            if kind in COLLECTIVES:
                # A collective that overlaps other work is written out in each of its phases.
                chain = re.search(r'chain_id="?(\d+)', step.rest)
                found[chain[1] if chain else len(found)] = kind, times, step.results
        return list(found.values())

    def traffic(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for kind, times, arrays in self.collectives():
            totals[kind] += times * sum(array.size * array.item_bytes for array in arrays)
        return dict(totals)

    def _executed(
        self, name: str, times: int
    ) -> Iterator[tuple[int, Instruction, dict[str, Instruction]]]:
        """Of a conditional's branches, the first stands for all."""
        for step in (scope := self._computations[name]).values():
            yield times, step, scope
            if called := _CALLED.search(step.rest):
                yield from self._executed(called[1] or called[2], times * self._trips(step))

    def _trips(self, step: Instruction) -> int:
        if step.opcode != "while":
            return 1
        if known := re.search(r'known_trip_count":\{"n":"(\d+)', step.rest):
            return int(known[1])
        [condition] = re.findall(r"condition=%?([\w.-]+)", step.rest)
        constants = (
            x.rest for x in self._computations[condition].values() if x.opcode == "constant"
        )
        return max(
            (int(x[1]) for text in constants if (x := re.match(r"(\d+)\)", text))), default=1
        )


def _arrays(text: str) -> list[Array]:
    return [
        Array(-(-int(re.sub(r"\D", "", kind) or 8) // 8), _numbers(shape))
        for kind, shape in _ARRAY.findall(text)
    ]


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in text.split(",") if number)
