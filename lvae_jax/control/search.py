"""Decodes candidates in rounds, for many edits at once, until each has one that passes."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.control import checking
from lvae_jax.control.attributes import Attribute, unmet
from lvae_jax.control.goal import Goal, by_role, text_of
from lvae_jax.control.moves import SCALES, TRIES, Latents, Mover, Standing
from lvae_jax.control.request import Edit
from lvae_jax.runtime.annotators.examples import Labeller, checked_tags
from lvae_jax.semantics.phrases import phrases_of

Latent = Float[np.ndarray, " latent"]

_CORRECTION_SCALES = (0.5, 1.0, 0.25, 1.5)


class Candidate(NamedTuple):
    text: str
    z: Latent
    match: checking.Match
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
class _Trail:
    goal: Goal
    start: Latent
    step: Latent
    push: Latent
    """Towards the learned attributes."""
    random: np.random.Generator
    tried: list[Candidate] = dataclasses.field(default_factory=list)

    @property
    def best(self) -> Candidate:
        return max(self.tried, key=lambda x: x.rank)


@dataclasses.dataclass(frozen=True)
class Search:
    mover: Mover
    labeller: Labeller
    attributes: Mapping[str, Attribute]
    rounds: int
    seed: int

    def __call__(self, goals: Sequence[Goal]) -> list[Edit]:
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

    def _trail(self, goal: Goal, start: Latent, step: Latent) -> _Trail:
        text, push = text_of(goal.source), np.zeros_like(start)
        for name, value in goal.learned.items():
            push += self.attributes[name].direction(self.mover.codec, text, value)
        # Its own stream, so that an edit does not depend on the others in its batch.
        random = np.random.default_rng([self.seed, zlib.crc32(text.encode())])
        return _Trail(goal, start, step, push, random)

    def _proposed(
        self, trails: Sequence[_Trail], number: int
    ) -> Float[np.ndarray, "edits tries latent"]:
        if number == 0:
            return np.array([[x.start + x.step + x.push] for x in trails])
        standings = [Standing(x.goal, (best := x.best).z, best.text) for x in trails]
        corrections = self.mover.corrections(standings)
        proposed = []
        for trail, standing, correction in zip(trails, standings, corrections, strict=True):
            if number == 1 and (self.mover.scalable or trail.goal.learned):
                scales = np.array(SCALES)[:, None]
                step = trail.step * (scales if self.mover.scalable else 1)
                proposed.append(trail.start + step + scales * trail.push)
                continue
            along = trail.push / 2 if trail.goal.learned else correction
            noise = trail.random.standard_normal((TRIES, len(along))) * self.mover.jitter(
                standing.z
            )
            noise[: len(_CORRECTION_SCALES)] *= not along.any() or number > 2
            proposed.append(standing.z + np.resize(_CORRECTION_SCALES, (TRIES, 1)) * along + noise)
        return np.array(proposed, trails[0].start.dtype)

    def _try(
        self, trails: Sequence[_Trail], points: Float[np.ndarray, "edits tries latent"]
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

    def _judged(self, goal: Goal, texts: list[str], points: Latents) -> list[Candidate]:
        def spelling(word: str) -> str | None:
            forms = {self.attributes[name].spelling(word) for name in goal.learned} - {word}
            return None if None in forms else next(iter(forms), word)

        missed = unmet(self.attributes, goal.learned, text_of(goal.wanted), texts)
        rows = zip(texts, points, missed, strict=True)
        return [Candidate(x, z, checking.match(goal, x, spelling), own) for x, z, own in rows]

    def _edit(self, trail: _Trail, tags: Sequence[str], z: Latent) -> Edit:
        best = trail.best
        problems = [*best.unmet, *checking.word_problems(best.match), *(best.mislabelled or ())]
        problems = list(dict.fromkeys([*trail.goal.doubts, *problems]))
        return Edit(
            text=best.text,
            verified=not problems,
            problems=problems,
            roles=by_role(phrases_of(best.text.split(), tags)),
            method=self.mover.name,
            first=trail.tried[0].text,
            candidates=len(trail.tried),
            z=z,
        )
