"""Inference steps, from the annotations of examples."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_label, clean, folded
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name
from lvae_jax.semantics.inference import TYPES

MOST_PREMISES, LONGEST_TYPE = 8, 32
TYPE_COLUMN = "type"
_ALSO_TYPE = ("inference_type", "inference type")
_PREMISE = re.compile(r"premise[ _-]?(\d{0,3})")


class Step(NamedTuple):
    """An autoencoder's has its own sentence as its one premise."""

    premises: tuple[str, ...]
    conclusion: str = ""
    type: str | None = None

    def to_line(self) -> str:
        return json.dumps(self)

    @classmethod
    def from_line(cls, line: str) -> "Step":
        premises, *rest = json.loads(line)
        return cls(tuple(premises), *rest)


def has_premises(example: Example) -> bool:
    return any(name == "premises" or _PREMISE.fullmatch(name) for name in example.annotations)


def steps_of(examples: Iterable[Example], type_column: str | None, name: str) -> Iterator[Step]:
    """Without a `type_column`, no step has a type."""
    columns = [plain_name(type_column)] if type_column else []
    columns += _ALSO_TYPE * (columns == [TYPE_COLUMN])
    for number, example in enumerate(examples, start=1):
        fields, where = example.annotations, example.origin or f"{name}, example {number:,}"
        labels = filter(None, (as_label(fields.get(column)) for column in columns))
        if len(label := next(labels, "")) > LONGEST_TYPE:
            raise InputError(f"{where}: a type has at most {LONGEST_TYPE} characters")
        yield Step(premises_of(example, where), example.text, plain_type(label))


def premises_of(example: Example, where: str) -> tuple[str, ...]:
    return checked_premises(_premises(example.annotations, where), where)


def plain_type(name: str) -> str | None:
    """The eleven in capitals, and any other in small letters, so that spellings are one type."""
    plain = " ".join(folded(name).split())
    usual = re.sub("[ _]", "-", plain.upper())
    return usual if usual in TYPES else plain or None


def checked_premises(premises: Any, where: str) -> tuple[str, ...]:
    if not isinstance(premises, list | tuple) or not all(isinstance(x, str) for x in premises):
        raise InputError(f"{where}: the premises must be a list of sentences")
    if not (found := tuple(filter(None, (clean(text, where) for text in premises)))):
        raise InputError(f"{where}: has no premise; give premise1 and premise2, or premises")
    if len(found) > MOST_PREMISES:
        raise InputError(f"{where}: {len(found)} premises, but the limit is {MOST_PREMISES}")
    return found


def _premises(fields: Any, where: str) -> Any:
    if (listed := fields.get("premises")) is None:
        numbered = {int(x[1] or 0): fields[n] for n in fields if (x := _PREMISE.fullmatch(n))}
        if (first := min(numbered, default=0)) > 1:
            raise InputError(f"{where}: has premise{first}, but no premise1")
        return [numbered[place] for place in sorted(numbered) if numbered[place] is not None]
    if not isinstance(listed, str):
        return listed
    if not re.match(r"""\[\s*['"]""", listed):
        return [listed]
    try:  # a list in a cell, as JSON or as pandas writes it
        return ast.literal_eval(listed)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
