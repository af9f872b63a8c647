"""Checks the roles that a user gives to a model."""

from collections.abc import Iterable, Sequence

from lvae_jax.base.errors import InputError
from lvae_jax.data.example import plain_tag

GivenRoles = str | Iterable[str | Sequence[str]]
"""For each row a tag a word, in a list or with spaces between them. One string serves all rows."""


def roles_of_texts(roles: GivenRoles, texts: Sequence[str]) -> list[list[str]]:
    rows = _rows(roles, len(texts))
    for number, (tags, text) in enumerate(zip(rows, texts, strict=True), start=1):
        if len(tags) != (words := len(text.split())):
            raise InputError(
                f"sentence {number}: {words} words but {len(tags)} roles; give one tag a word"
            )
    return rows


def roles_of_rows(
    roles: GivenRoles, count: int, known: Sequence[str], most: int
) -> list[list[str]]:
    rows = _rows(roles, count)
    for tags in rows:
        if not 0 < len(tags) <= most:
            raise InputError(f"roles: give from 1 to {most} tags, one a word, not {len(tags)}")
        for tag in tags:
            if tag not in known:
                raise InputError(f"unknown role {tag[:40]!r}; choose from {', '.join(known)}")
    return rows


def _rows(roles: GivenRoles, count: int) -> list[list[str]]:
    given = [roles] * count if isinstance(roles, str) else roles
    rows = []
    for row in given if isinstance(given, Iterable) else [None]:
        tags = row.replace(",", " ").split() if isinstance(row, str) else row
        if not isinstance(tags, list | tuple) or not all(isinstance(tag, str) for tag in tags):
            raise InputError(f"roles: expected a list of tags for each row, not {str(row)[:40]}")
        rows.append(list(map(plain_tag, tags)))
    if len(rows) != count:
        raise InputError(f"roles: given for {len(rows)} rows, but there are {count}")
    return rows
