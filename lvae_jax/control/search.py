"""Decodes candidates in rounds, for many edits at once, until each has one that passes.

`EditSearch` follows an `EditMethod` and checks words and roles. `edit_model_attributes` follows a
model's own attribute step, and lengthens it until the model's classifier agrees.
"""

import dataclasses
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.control import checking
from lvae_jax.control.checking import LearnedAttribute, attribute_problems
from lvae_jax.control.goal import Edit, EditGoal, Request, phrases_by_role, text_of
from lvae_jax.control.methods import (
    CANDIDATES_PER_ROUND,
    STEP_SCALES,
    BestCandidate,
    EditMethod,
    Latents,
)
from lvae_jax.data.attributes import UNSPECIFIED
from lvae_jax.data.cleaning import fold_case
from lvae_jax.runtime.annotators.examples import RoleTagger, checked_tags
from lvae_jax.runtime.model import Model, controller_of
from lvae_jax.semantics.roles import phrases_of

Latent = Float[np.ndarray, " latent"]

_CORRECTION_SCALES = (0.5, 1.0, 0.25, 1.5)


class EditCandidate(NamedTuple):
    text: str
    z: Latent
    match: checking.WordMatch
    unmet: list[str]
    """Of the learned attributes, or of the grammar that they disturbed."""
    mislabelled: list[str] | None = None
    """None until its roles are labelled."""

    @property
    def has_the_words(self) -> bool:
        return self.match.closeness == 1 and not self.unmet

    @property
    def rank(self) -> tuple[float, ...]:
        return -len(self.unmet), self.match.closeness, self.mislabelled == [], -self.match.added


@dataclasses.dataclass
class _SearchState:
    goal: EditGoal
    start: Latent
    step: Latent
    push: Latent
    """Towards the learned attributes."""
    random: np.random.Generator
    tried: list[EditCandidate] = dataclasses.field(default_factory=list)

    @property
    def best(self) -> EditCandidate:
        return max(self.tried, key=lambda x: x.rank)


@dataclasses.dataclass(frozen=True)
class EditSearch:
    mover: EditMethod
    labeller: RoleTagger
    attributes: Mapping[str, LearnedAttribute]
    rounds: int
    seed: int

    def __call__(self, goals: Sequence[EditGoal]) -> list[Edit]:
        starts = self.mover.encoded([goal.source for goal in goals])
        steps = self.mover.steps(goals, starts)
        trails = [self._trail(*own) for own in zip(goals, starts, steps, strict=True)]
        going = trails
        for number in range(self.rounds + 1):
            self._try(going, self._proposed(going, number))
            # Once the words are right, another candidate would be the same sentence.
            if not (going := [trail for trail in going if not trail.best.has_the_words]):
                break
        best = [trail.best for trail in trails]
        tags = checked_tags(self.labeller, [x.text for x in best])
        latents = self.mover.as_given(np.array([x.z for x in best]))
        return [self._edit(*own) for own in zip(trails, tags, latents, strict=True)]

    def _trail(self, goal: EditGoal, start: Latent, step: Latent) -> _SearchState:
        text, push = text_of(goal.source), np.zeros_like(start)
        for name, value in goal.learned.items():
            push += self.attributes[name].direction(self.mover.codec, text, value)
        # Its own stream, so that an edit does not depend on the others in its batch.
        random = np.random.default_rng([self.seed, zlib.crc32(text.encode())])
        return _SearchState(goal, start, step, push, random)

    def _proposed(
        self, trails: Sequence[_SearchState], number: int
    ) -> Float[np.ndarray, "edits tries latent"]:
        if number == 0:
            return np.array([[x.start + x.step + x.push] for x in trails])
        standings = [BestCandidate(x.goal, (best := x.best).z, best.text) for x in trails]
        corrections = self.mover.corrections(standings)
        proposed = []
        for trail, standing, correction in zip(trails, standings, corrections, strict=True):
            if number == 1 and (self.mover.scalable or trail.goal.learned):
                scales = np.array(STEP_SCALES)[:, None]
                step = trail.step * (scales if self.mover.scalable else 1)
                proposed.append(trail.start + step + scales * trail.push)
                continue
            along = trail.push / 2 if trail.goal.learned else correction
            noise = trail.random.standard_normal(
                (CANDIDATES_PER_ROUND, len(along))
            ) * self.mover.jitter(standing.z)
            noise[: len(_CORRECTION_SCALES)] *= not along.any() or number > 2
            proposed.append(
                standing.z
                + np.resize(_CORRECTION_SCALES, (CANDIDATES_PER_ROUND, 1)) * along
                + noise
            )
        return np.array(proposed, trails[0].start.dtype)

    def _try(
        self, trails: Sequence[_SearchState], points: Float[np.ndarray, "edits tries latent"]
    ) -> None:
        said = iter(self.mover.codec.decode(points.reshape(-1, points.shape[-1])))
        found = [
            self._judged(trail.goal, [next(said) for _ in own], own)
            for trail, own in zip(trails, points, strict=True)
        ]
        passing = sorted({x.text for own in found for x in own if x.has_the_words})
        tags = dict(zip(passing, checked_tags(self.labeller, passing), strict=True))
        for trail, own in zip(trails, found, strict=True):
            for candidate in own:
                if candidate.has_the_words:
                    goal, own_tags = trail.goal, tags[candidate.text]
                    candidate = candidate._replace(
                        unmet=checking.grammar_problems(goal, candidate.text, own_tags),
                        mislabelled=checking.role_problems(goal, candidate.match, own_tags),
                    )
                trail.tried.append(candidate)

    def _judged(self, goal: EditGoal, texts: list[str], points: Latents) -> list[EditCandidate]:
        def spelling(word: str) -> str | None:
            forms = {self.attributes[name].spelling(word) for name in goal.learned} - {word}
            return None if None in forms else next(iter(forms), word)

        missed = attribute_problems(self.attributes, goal.learned, text_of(goal.wanted), texts)
        rows = zip(texts, points, missed, strict=True)
        return [
            EditCandidate(x, z, checking.match_words(goal, x, spelling), own) for x, z, own in rows
        ]

    def _edit(self, trail: _SearchState, tags: Sequence[str], z: Latent) -> Edit:
        best = trail.best
        problems = [*best.unmet, *checking.word_problems(best.match), *(best.mislabelled or ())]
        problems = list(dict.fromkeys([*trail.goal.doubts, *problems]))
        return Edit(
            text=best.text,
            verified=not problems,
            problems=problems,
            roles=phrases_by_role(phrases_of(best.text.split(), tags)),
            method=self.mover.name,
            first=trail.tried[0].text,
            candidates=len(trail.tried),
            z=z,
        )


ATTRIBUTE_METHOD = "attributes"

_MIN_CONFIDENCE, _MIN_WORDS_KEPT, _STEP_GROWTH = 0.9, 0.5, 0.125
_MAX_REPEATS = 3


class _AttributeCandidate(NamedTuple):
    missed: list[str]
    """Of the attributes that were asked for."""
    lost: list[str]
    """Of the other attributes, and the words."""
    doubt: float
    text: str
    z: Float[np.ndarray, " latent"]

    @property
    def rank(self) -> tuple[float, ...]:
        return len(self.missed), self.doubt * bool(self.missed), len(self.lost)


def edit_model_attributes(model: Model, requests: Sequence[Request], rounds: int) -> list[Edit]:
    """A candidate is judged by the model's own classifier, once it has been encoded again."""
    if any(request.roles or request.take for request in requests):
        raise InputError(f"the method {ATTRIBUTE_METHOD} cannot change a role")
    steerer, texts = controller_of(model), [request.text for request in requests]
    wanted = np.array([steerer.asked(request.attributes) for request in requests])
    starts, known = model.encode(texts), steerer.attributes.by_name
    moves, before = steerer.moved(starts, wanted) - starts, steerer.probabilities(starts)
    had = np.transpose(
        [np.where(x.max(axis=1) >= _MIN_CONFIDENCE, x.argmax(axis=1), UNSPECIFIED) for x in before]
    )
    tried: list[list[_AttributeCandidate]] = [[] for _ in requests]
    going = list(range(len(requests)))
    for number in range(rounds + 1):
        steps = (
            np.arange(CANDIDATES_PER_ROUND * (number - 1), CANDIDATES_PER_ROUND * number) + 1
            if number
            else np.zeros(1)
        )
        rows, stretches = (
            np.repeat(going, len(steps)),
            np.tile(1 + _STEP_GROWTH * steps, len(going)),
        )
        points = (starts[rows] + stretches[:, None] * moves[rows]).astype(np.float32)
        said = model.decode(points)
        chances = zip(*steerer.probabilities(model.with_truncation().encode(said)), strict=True)
        for row, text, z, own in zip(rows, said, points, chances, strict=True):
            missed, lost, doubt = _classifier_problems(known, own, wanted[row], had[row])
            tried[row].append(
                _AttributeCandidate(missed, lost + _words_lost(texts[row], text), doubt, text, z)
            )
        # Once the attributes hold, a longer move could only lose more.
        if not (going := [row for row in going if all(x.missed for x in tried[row])]):
            break
    return list(map(_best_attribute_edit, texts, tried))


def _classifier_problems(
    known: Mapping[str, Sequence[str]],
    chances: Sequence[np.ndarray],
    wanted: np.ndarray,
    had: np.ndarray,
) -> tuple[list[str], list[str], float]:
    missed, lost, doubt = [], [], 0.0
    for (name, values), own, asked, old in zip(known.items(), chances, wanted, had, strict=True):
        likeliest = int(own.argmax())
        problem = f"its {name} is {'unclear' if likeliest == asked else values[likeliest]}"
        if asked != UNSPECIFIED and own[asked] < _MIN_CONFIDENCE:
            missed.append(problem)
            doubt += 1 - own[asked]
        if asked == UNSPECIFIED and old not in (UNSPECIFIED, likeliest):
            lost.append(problem)
    return missed, lost, doubt


def _words_lost(source: str, text: str) -> list[str]:
    old, new = (Counter(fold_case(x).split()) for x in (source, text))
    kept = (old & new).total()
    enough = kept >= _MIN_WORDS_KEPT * old.total()
    return [] if enough else [f"it keeps only {kept} of the {old.total()} words"]


def _repetitions(source: str, text: str) -> list[str]:
    """A move that overshoots makes the decoder loop on the word that a classifier looks for."""
    gained = Counter(fold_case(text).split()) - Counter(fold_case(source).split())
    return [f"it repeats {word!r}" for word, n in gained.most_common(1) if n > _MAX_REPEATS]


def _best_attribute_edit(source: str, tried: Sequence[_AttributeCandidate]) -> Edit:
    best = min(tried, key=lambda x: x.rank)
    problems = best.missed + best.lost + _repetitions(source, best.text)
    return Edit(
        text=best.text,
        verified=not problems,
        problems=problems,
        roles={},
        method=ATTRIBUTE_METHOD,
        first=tried[0].text,
        candidates=len(tried),
        z=best.z,
    )
