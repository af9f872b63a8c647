"""From annotations to classes: the factors of disentanglement, and the labels of clusters."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from lvae_jax.base.errors import unknown
from lvae_jax.data.cleaning import as_label, folded
from lvae_jax.data.example import Example
from lvae_jax.data.files.records import plain_name
from lvae_jax.probes.suite.case import Study
from lvae_jax.semantics.contents import stem

ROLE_FACTORS = ("content", "presence", "count")
MOST_VALUES, MOST_CONTENTS = 32, 5

Values = list[str | None]

_NOT_LABELS = ("id", "tree", "other", "score")
_COUNTED_TOGETHER = {
    **dict.fromkeys(["ARG0", "ARG1", "ARG2", "ARG3", "ARG4"], "argument"),
    **dict.fromkeys(["ARGM-PRP", "ARGM-PNC", "ARGM-GOL"], "purpose"),
    **dict.fromkeys(["ARGM-ADV", "ARGM-DIS"], "if-then"),
    **dict.fromkeys(["C-ARG0", "C-ARG1", "C-ARG2", "C-ARG3", "C-ARG4"], "C-ARG"),
}
"""LangSpace's groups of tags; any other tag is a group of its own."""


@dataclasses.dataclass(frozen=True)
class Asked:
    """A label column or a role, and optionally the values wanted of it."""

    name: str
    is_role: bool
    wanted: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, study: Study, what: str) -> "Asked":
        """From `tense`, `ARG0` or `ARG0=animal,human`."""
        columns = _scalar_columns(study.examples)
        name, _, listed = (text, "", "") if plain_name(text) in columns else text.partition("=")
        wanted = tuple(value.strip() for value in listed.split(",") if value.strip())
        if plain_name(name) in columns:
            return cls(plain_name(name), False, tuple(map(folded, wanted)))
        if (role := name.strip().upper()) in study.contents.roles:
            return cls(role, True, tuple(map(stem, wanted)))
        raise unknown(
            what, name, [*columns, *study.contents.roles] or ["none, as the data has none"]
        )

    def values(self, study: Study) -> Values:
        return study.contents.of(self.name) if self.is_role else column(study.examples, self.name)


def label_columns(examples: Sequence[Example]) -> list[str]:
    return [name for name in _scalar_columns(examples) if name not in _NOT_LABELS]


def column(examples: Sequence[Example], name: str) -> Values:
    """Spellings that differ only in case or width are one value."""
    values = (as_label(example.annotations.get(name)) for example in examples)
    return [value and folded(value) for value in values]


def role_factors(study: Study, mode: str) -> dict[str, Values]:
    contents = study.contents
    if mode == "content":
        return {role: contents.of(role) for role in contents.roles}
    if mode == "presence":
        return {role: [x and "present" for x in contents.of(role)] for role in contents.roles}
    counts = [Counter(_COUNTED_TOGETHER.get(t, t) for t in tags or ()) for tags in contents.tags]
    groups = dict.fromkeys(group for found in counts for group in found)
    return {group: [str(x[group]) if x[group] else None for x in counts] for group in groups}


def common(values: Sequence[str | None], most: int, least_rows: int) -> list[str]:
    """The commonest values, commonest first."""
    counts = Counter(value for value in values if value is not None)
    return [value for value, count in counts.most_common(most) if count >= least_rows]


def _scalar_columns(examples: Sequence[Example]) -> list[str]:
    named = (n for e in examples for n, x in e.annotations.items() if as_label(x) is not None)
    return list(dict.fromkeys(named))
