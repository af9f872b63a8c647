"""Edits that give one role of a sentence another sentence's phrase, and which of them succeed."""

from collections.abc import Sequence

import numpy as np

from lvae_jax import Example
from lvae_jax.control import Edit, Request, edit_many, roles_of
from lvae_jax.probes import RoleChange, draw_role_changes, is_correct_edit


def drawn_changes(examples: Sequence[Example], count: int) -> list[RoleChange]:
    """The same on every run."""
    return draw_role_changes(examples, count, np.random.default_rng(0))


def edits_of_raw_text(model, changes: Sequence[RoleChange], **options) -> list[Edit | None]:
    """Our labeller finds the phrase to replace. Where it finds no such role, the edit is None."""
    labelled = zip(changes, roles_of([x.text for x in changes]), strict=True)
    rows = [row for row, (change, roles) in enumerate(labelled) if change.role in roles]
    requests = [Request(x.text, roles={x.role: x.content}) for x in (changes[row] for row in rows)]
    edits = dict(zip(rows, edit_many(model, requests, **options), strict=True))
    return [edits.get(row) for row in range(len(changes))]


def edits_of_tagged_text(model, changes: Sequence[RoleChange], **options) -> list[Edit]:
    """The data's own tags give the phrase to replace."""
    requests = [Request(x.text, roles={x.role: x.content}, tags=x.tags) for x in changes]
    return edit_many(model, requests, **options)


def no_roles(texts: Sequence[str]) -> list[list[str]]:
    """A `labeller` that finds nothing, so that ours has no part in choosing a candidate."""
    return [["O"] * len(text.split()) for text in texts]


def successes(changes: Sequence[RoleChange], edits: Sequence[Edit | None]) -> list[bool]:
    pairs = zip(changes, edits, strict=True)
    return [edit is not None and is_correct_edit(change, edit.text) for change, edit in pairs]
