"""What a probe is given, and what it gives back."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lvae_jax.data.example import Example
from lvae_jax.data.pairs import Group
from lvae_jax.metrics.score import Score, bootstrap, random_codes
from lvae_jax.metrics.word_movers import WordVectors
from lvae_jax.probes.code_subject import CodeSubject
from lvae_jax.probes.language_models import LanguageModel
from lvae_jax.probes.subject import Codes, Encoded, Points, Subject
from lvae_jax.probes.suite.roles import Measures, RoleContents


class UnsupportedError(Exception):
    """The data or the codec cannot support a probe. The message says why."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study:
    """All that is the same for each model, so that their scores compare."""

    examples: Sequence[Example]
    seed: int
    trials: int
    """Sets how many sentences each probe decodes."""
    factors: Sequence[str]
    role_factors: str | None
    labels: Sequence[str]
    maps: Sequence[str]
    pairs: Callable[[], Sequence[Group]]
    """Sentence pairs with scores of similarity, read when first needed."""
    pairs_name: str
    word_vectors: WordVectors
    word_vectors_name: str
    language_model: LanguageModel | None
    language_model_name: str
    measures: Measures

    @functools.cached_property
    def texts(self) -> list[str]:
        return [example.text for example in self.examples]

    @functools.cached_property
    def contents(self) -> RoleContents:
        return RoleContents(self.examples)

    def random(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that no probe's draws depend on which others ran."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])


@dataclasses.dataclass(frozen=True)
class Case:
    study: Study
    subject: Subject

    @functools.cached_property
    def encoded(self) -> Encoded:
        found = self.subject.examine(self.study.texts, self.study.examples)
        return found._replace(pooled=None)  # which is large

    @property
    def codes(self) -> Codes:
        return self.encoded.codes

    @functools.cached_property
    def noise(self) -> Codes:
        """Random codes, one for each sentence."""
        return random_codes(self.codes, self.study.random("codes"))

    @functools.cached_property
    def sides(self) -> tuple[Points, Points]:
        """Each sentence's point, and a random one: with a code a token, of others' tokens."""
        if not isinstance(self.subject, CodeSubject):
            return self.codes, self.noise
        points, random = self.subject.points(self.study.texts), self.study.random("tokens")
        tokens = np.concatenate(points)
        return points, [np.r_[random.choice(tokens, len(x) - 1), x[-1:]] for x in points]

    def mean(
        self,
        values: Any,
        of_noise: Any,
        bounds: tuple[float, float] = (0, 1),
        controls: dict[str, float] | None = None,
    ) -> Score:
        """The mean of one figure for each independent trial."""
        drawn = bootstrap(np.mean, self.study.random("mean"), np.asarray(values, np.float64))
        score = Score.of(drawn, np.mean(of_noise) if len(of_noise) else None, bounds, controls)
        if np.ptp(drawn) or not math.isfinite(bounds[1]):
            return score
        # Trials that all agree leave the bootstrap no spread; up to 3 in n may still differ.
        share = min(3 / len(values), 1)
        low, high = (score.value + share * (bound - score.value) for bound in bounds)
        return dataclasses.replace(score, low=low, high=high)


@dataclasses.dataclass(kw_only=True)
class Finding:
    scores: dict[str, Score] = dataclasses.field(default_factory=dict)
    """By `measure` or `group/measure`."""
    notes: list[str] = dataclasses.field(default_factory=list)
    details: dict[str, Any] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        scores = {name: dataclasses.asdict(score) for name, score in self.scores.items()}
        return {"scores": scores, "notes": self.notes, **self.details}
