"""From a row of named values to an example: which value is the text, and what else is kept."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.data.cleaning import check_printable, clean
from lvae_jax.data.example import Example

TEXT_NAMES = ("text", "sentence", "texts", "sentences")
LAST_RESORT_NAMES = ("gloss", "definition", "conclusion")
USUAL_NAMES = (*TEXT_NAMES, *LAST_RESORT_NAMES)


def plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def text_names(column: str | None) -> list[tuple[str, ...]]:
    """The names that the text may have, best first, in groups to be tried one after another."""
    return [TEXT_NAMES, LAST_RESORT_NAMES] if column is None else [(plain_name(column),)]


def text_column(
    names: Collection[str], column: str | None, where: str, option: str = "--column"
) -> str:
    for name in itertools.chain(*text_names(column)):
        if name in names:
            return name
    raise no_text_column(names, column, where, option)


def no_text_column(
    names: Collection[str], column: str | None, where: str, option: str = "--column"
) -> InputError:
    shown = [name[:40] for name in names if name][:12]
    if column is not None:
        return InputError(f"{where}: {unknown('column', column, shown)}")
    return InputError(
        f"{where}: cannot tell which column is the text (found {', '.join(shown) or 'none'}); "
        f"name it with {option}"
    )


def check_distinct(names: Sequence[str], where: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{where}: two columns are named {name!r}")
        seen.add(name)


def to_example(values: Mapping[str, Any], column: str, where: str) -> Example:
    """Every other value becomes an annotation. `roles` must have one tag a word."""
    if not isinstance(raw := values[column], str):
        raise InputError(f"{where}: {column} must be text, not {str(raw)[:40]}")
    check_printable(raw, where)
    if not (text := clean(raw, where)):
        raise InputError(f"{where}: {column} is empty")
    annotations = {
        "text_column" if name == "text" else name: clean(x, where) if isinstance(x, str) else x
        for name, x in values.items()
        if name != column
    }
    if roles := annotations.pop("roles", None):
        annotations["roles"] = _roles(roles, len(text.split()), where)
    return Example(text, dict(sorted(annotations.items())), where)


def _roles(value: Any, words: int, where: str) -> list[str]:
    # In a cell: tags with spaces or commas between them, or a list as pandas writes it.
    tags = re.findall(r"[^\s,\[\]'\"]+", value) if isinstance(value, str) else value
    if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
        raise InputError(f"{where}: roles must be a list of tags, one a word")
    if len(tags) != words:
        raise InputError(f"{where}: {words} words but {len(tags)} roles; give one tag a word")
    return tags
