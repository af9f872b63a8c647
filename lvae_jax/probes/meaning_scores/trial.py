"""What a score is given, and what it gives back."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lvae_jax.base.errors import first_line
from lvae_jax.data.unreadable import UnreadableTextError
from lvae_jax.probes.meaning_scores.cases import Cases
from lvae_jax.probes.meaning_scores.judges import Judges
from lvae_jax.probes.subject import Points, Subject

_REFUSALS = (ValueError, LookupError)  # such as our InputError, or a KeyError for an unknown word


@dataclasses.dataclass(frozen=True, kw_only=True)
class MeaningScore:
    """One of the scores of `meaning`."""

    value: float
    """The share of cases that passed or, for similarity, the correlation."""
    parts: dict[str, float]
    """The figures behind the value, such as the share for each kind of case."""
    examples: list[dict[str, Any]]
    """Every case: its `inputs`, the decoded `sentence` (None if refused) and if it `passed`."""


class Sum(NamedTuple):
    """A weighted sum of sentences' vectors."""

    texts: Sequence[str]
    weights: Sequence[float]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trial:
    """One codec on one half of the cases."""

    subject: Subject
    split: str
    cases: Cases
    judges: Judges
    limit: int | None
    seed: int
    refused: dict[str, str] = dataclasses.field(default_factory=dict)
    """The sentences that the codec would not encode, each with its reason."""

    def points(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """What can be added and decoded, for each sentence that the codec accepts."""
        return self._accepted(self.subject.points, texts)

    def vectors(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """As `points`, but one vector even if the codec has a code for each token."""
        return self._accepted(self.subject.encode, texts)

    def decode(self, points: Sequence[np.ndarray | None]) -> list[str | None]:
        present = [point for point in points if point is not None]
        said = iter(self.subject.say(present) if present else ())
        return [None if point is None else next(said) for point in points]

    def decode_sums(self, sums: Sequence[Sum]) -> list[str | None]:
        """None where the codec refuses one of the sentences."""
        points = self.points([text for own in sums for text in own.texts])
        return self.decode(
            [
                self.subject.combined([points[text] for text in texts], weights)
                if all(text in points for text in texts)
                else None
                for texts, weights in sums
            ]
        )

    def _accepted(
        self, encode: Callable[[Sequence[str]], Points], texts: Sequence[str]
    ) -> dict[str, np.ndarray]:
        def encoded() -> dict[str, np.ndarray]:
            kept = [text for text in dict.fromkeys(texts) if text not in self.refused]
            return dict(zip(kept, encode(kept), strict=True)) if kept else {}

        try:
            return encoded()
        except _REFUSALS:
            self._find_refused(list(dict.fromkeys(texts)))
        return encoded()  # an error that no sentence causes, such as a wrong shape, comes again

    def _find_refused(self, texts: list[str]) -> None:
        try:
            self.subject.codec.encode(texts)
        except _REFUSALS as error:
            if len(texts) == 1:
                # Our own message numbers the sentence, and here each one is the first.
                self.refused[texts[0]] = (
                    error.cause if isinstance(error, UnreadableTextError) else first_line(error)
                )
                return
            self._find_refused(texts[: len(texts) // 2])
            self._find_refused(texts[len(texts) // 2 :])
