"""A model with one code a token, under study."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from lvae_jax.probes.code_paths import States, aligned, by_position, stepwise, weighted_sum
from lvae_jax.probes.paths import PATHS
from lvae_jax.probes.subject import Codes, Points, Subject
from lvae_jax.runtime.code_model import CodeModel, best_codes, states_of
from lvae_jax.runtime.codec import Codec
from lvae_jax.runtime.trained_model import runner_of


def subject_of(codec: Codec) -> Subject:
    return CodeSubject(codec) if isinstance(codec, CodeModel) else Subject(codec)


class CodeSubject(Subject):
    """A point is a sentence's states, which are quantised when it is said, or already its codes."""

    codec: CodeModel

    @property
    def paths(self) -> dict[str, Callable[..., Points]]:
        mixing = {name: functools.partial(by_position, path=x) for name, x in PATHS.items()}
        return {**mixing, "stepwise": self._stepwise, "aligned": aligned}

    def encode(self, texts: Sequence[str]) -> Codes:
        """The mean of each sentence's codes, for the probes that need one vector."""
        rows = self.codec.encode(texts, indices=True)
        return np.array([self.codec.codebook[row[row >= 0]].mean(axis=0) for row in rows])

    def points(self, texts: Sequence[str]) -> Points:
        return states_of(self.codec, texts)

    def combined(self, points: Points, weights: Sequence[float]) -> np.ndarray:
        return weighted_sum(list(points), weights)

    def say(self, points: Sequence[Any]) -> Any:
        flat, nesting = jax.tree.flatten(list(points))
        return jax.tree.unflatten(nesting, self.codec.decode([self.chosen(x) for x in flat]))

    def chosen(self, point: np.ndarray) -> Int[np.ndarray, " tokens"]:
        return point if point.ndim == 1 else best_codes(self._scorer, point)

    def around(self, states: States, place: int, count: int) -> Int[np.ndarray, "count tokens"]:
        """The sentence's codes, with each of the best for one position in turn."""
        keys, bias = self._scorer
        ranked = np.argsort(-(states[place] @ keys.T + bias), kind="stable")[:count]
        rows = np.tile(self.chosen(states), (len(ranked), 1))
        rows[:, place] = ranked
        return rows

    def telling_places(self, states: Float[np.ndarray, "tokens embed"]) -> list[int]:
        """Farthest from the codebook's mean first, which puts rare words before common ones."""
        distances = np.linalg.norm(states[:-1] - self.codec.codebook.mean(axis=0), axis=1)
        return np.argsort(-distances, kind="stable").tolist() or [0]

    @functools.cached_property
    def _scorer(self) -> Any:
        return jax.tree.map(np.asarray, runner_of(self.codec).quantizer.scorer)

    def _stepwise(self, start: States, end: States, steps: int) -> Points:
        path = functools.partial(stepwise, codebook=self.codec.codebook)
        return by_position(self.chosen(start), self.chosen(end), steps, path)
