"""The sentences that the scores are measured on, in a validation half and a test half."""

import dataclasses
import re
from importlib.resources import files
from typing import NamedTuple

from lvae_jax.base.errors import unknown

SPLITS = ("validation", "test")
FORMS = ("past", "negation", "question")


class MidpointCase(NamedTuple):
    """Two unrelated sentences, both of the `kind` everyday or both of the kind news."""

    kind: str
    first: str
    second: str


class AnalogyCase(NamedTuple):
    """a - b + c should be `expected`. The word that c replaces in b is also in a."""

    a: str
    b: str
    c: str
    expected: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class MeaningCases:
    """The sentences that the meaning scores are measured on, as `read_cases` returns them.

    Attributes:
        everyday: Short sentences of everyday English.
        news: Sentences in the style of news.
        midpoints: Pairs of unrelated sentences, each with `kind`, `first` and `second`.
        analogies: Each has `a`, `b`, `c` and `expected`, which a - b + c should decode to.
        forms: Each maps `statement`, `past`, `negation` and `question` to one sentence's forms.

    Example:
        ```python
        model.reconstruct(lvae.probes.read_cases("validation").everyday)
        ```
    """

    everyday: list[str]
    news: list[str]
    midpoints: list[MidpointCase]
    analogies: list[AnalogyCase]
    forms: list[dict[str, str]]


def read_cases(split: str) -> MeaningCases:
    """Reads the cases of the meaning scores, which come with the package.

    Args:
        split: `validation` or `test`. The two share no sentence.

    Returns:
        That half of the cases.

    Example:
        ```python
        a, b, c, expected = lvae.probes.read_cases("validation").analogies[0]
        ```
    """
    if split not in SPLITS:
        raise unknown("split", str(split), SPLITS)

    def lines(name: str) -> list[str]:
        file = files(__package__) / "sentences" / split / name
        return file.read_text(encoding="utf-8").splitlines()

    def table(name: str) -> list[dict[str, str]]:
        header, *rows = (line.split("\t") for line in lines(name))
        return [dict(zip(header, row, strict=True)) for row in rows]

    return MeaningCases(
        everyday=lines("everyday.txt"),
        news=lines("news.txt"),
        midpoints=[MidpointCase(**row) for row in table("midpoints.tsv")],
        analogies=[_analogy(**row) for row in table("analogies.tsv")],
        forms=table("forms.tsv"),
    )


def _analogy(a: str, b: str, old: str, new: str) -> AnalogyCase:
    word = re.compile(rf"\b{re.escape(old)}\b")
    return AnalogyCase(a, b, c=word.sub(new, b), expected=word.sub(new, a))
