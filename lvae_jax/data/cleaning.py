"""The one form in which every sentence meets a model, and the limits on it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from lvae_jax.base.errors import InputError

MAX_LINE_CHARACTERS = 100_000

_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str, where: str) -> str:
    """With composed accents and single spaces."""
    check_length(text, where)
    if _SURROGATE.search(text):
        raise InputError(f"{where}: not valid Unicode")
    return " ".join(unicodedata.normalize("NFC", text.replace("\ufeff", "")).split())


def cleaned(texts: Iterable[str]) -> Iterator[str]:
    for number, text in enumerate(texts, start=1):
        if not isinstance(text, str):
            raise InputError(f"sentence {number}: expected text, not {type(text).__name__}")
        yield clean(text, f"sentence {number}")


def folded(label: str) -> str:
    """Equal for spellings that differ only in case or width."""
    return unicodedata.normalize("NFKC", label).casefold()


def check_length(text: str, where: str) -> None:
    if len(text) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{where}: {len(text):,} characters, but the limit is {MAX_LINE_CHARACTERS:,}"
        )


def check_printable(text: str, where: str) -> None:
    """In a file, a control character means a binary format, a wrong encoding or damage."""
    if control := _CONTROL.search(text):
        raise InputError(
            f"{where}: holds the control character U+{ord(control[0]):04X}; "
            "save it as plain UTF-8 text"
        )


def as_label(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():  # as pandas writes a column with gaps
        value = int(value)
    return str(value) if isinstance(value, str | int) and value != "" else None


def listed(texts: str | Iterable[str]) -> list[str]:
    return list(cleaned([texts] if isinstance(texts, str) else texts))
