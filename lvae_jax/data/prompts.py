"""The text that a conditional model is given before it writes."""

from collections.abc import Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import as_text, clean
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name
from lvae_jax.data.steps import has_premises, premises_of

PREMISES = "premises"
_USUAL = ("prompt", PREMISES, "word")


def prompt_column(examples: Sequence[Example], asked: str, where: str) -> str:
    """`premises` stands for all the ways in which data gives them."""
    for name in _USUAL if asked == "auto" else [plain_name(asked)]:
        if any(prompt_of(example, name) for example in examples):
            return name
    if asked != "auto":
        raise InputError(f"{where}: has no text in a column {asked!r} (condition.column)")
    raise InputError(
        f"{where}: has no prompt, premises or word; name a column with --set condition.column=NAME"
    )


def prompt_of(example: Example, column: str) -> str:
    """Empty if it has none."""
    where = example.origin or "a prompt"
    if column == PREMISES and has_premises(example):
        return " ; ".join(premises_of(example, where))
    return clean(as_text(example.annotations.get(column)) or "", where)
