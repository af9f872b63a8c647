"""Text that a model cannot read whole, and the error that names its place in a file."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import Example


class Unreadable(NamedTuple):
    """A text that a model cannot read whole."""

    text: str
    cause: str
    too_long: bool
    """If not, it has a character that a vocabulary lacks."""

    @classmethod
    def long(cls, text: str, count: int, limit: int, noun: str = "sentence") -> Self:
        return cls(text, f"the {noun} has {count:,} tokens, but the limit is {limit:,}", True)

    @classmethod
    def unspelled(cls, text: str, lost: str, side: str) -> Self:
        return cls(text, f"the {side}'s vocabulary cannot spell {lost[:40]!r}", False)


class UnreadableTextError(InputError):
    """`cause` follows the name of the place, and `text` tells which example it was."""

    def __init__(self, place: str, cause: str = "", text: str = "") -> None:
        super().__init__(f"{place}: {cause}" if cause else place)
        self.cause, self.text = cause, text


@contextlib.contextmanager
def naming_origins(examples: Sequence[Example]) -> Iterator[None]:
    """A refusal inside names the file and line of the first example that holds the text."""
    try:
        yield
    except UnreadableTextError as error:
        found = (x for x in examples if _holds([x.text, *x.annotations.values()], error.text))
        if (example := next(found, None)) is None or not example.origin:
            raise
        raise UnreadableTextError(example.origin, error.cause, error.text) from None


def _holds(value: Any, text: str) -> bool:
    """Premises, prompts and second sentences are annotations. Splitting words moves spaces."""
    if isinstance(value, list | tuple):
        return any(_holds(item, text) for item in value)
    return isinstance(value, str) and "".join(value.split()) == "".join(text.split())
