"""Edits of the attributes that a model has learned: its own move, stretched until it shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from lvae_jax.base.errors import InputError
from lvae_jax.control.moves import TRIES
from lvae_jax.control.request import Edit, Request
from lvae_jax.data.attributes import FREE
from lvae_jax.data.cleaning import folded
from lvae_jax.runtime.model import Model, controller_of

METHOD = "attributes"

_SURE, _LEAST_KEPT, _GROWTH = 0.9, 0.5, 0.125
_MOST_REPEATS = 3


class _Candidate(NamedTuple):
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


def steered(model: Model, requests: Sequence[Request], rounds: int) -> list[Edit]:
    """A candidate is judged by the model's own classifier, once it has been encoded again."""
    if any(request.roles or request.take for request in requests):
        raise InputError(f"the method {METHOD} cannot change a role")
    steerer, texts = controller_of(model), [request.text for request in requests]
    wanted = np.array([steerer.asked(request.attributes) for request in requests])
    starts, known = model.encode(texts), steerer.attributes.by_name
    moves, before = steerer.moved(starts, wanted) - starts, steerer.chances(starts)
    had = np.transpose([np.where(x.max(axis=1) >= _SURE, x.argmax(axis=1), FREE) for x in before])
    tried: list[list[_Candidate]] = [[] for _ in requests]
    going = list(range(len(requests)))
    for number in range(rounds + 1):
        steps = np.arange(TRIES * (number - 1), TRIES * number) + 1 if number else np.zeros(1)
        rows, stretches = np.repeat(going, len(steps)), np.tile(1 + _GROWTH * steps, len(going))
        points = (starts[rows] + stretches[:, None] * moves[rows]).astype(np.float32)
        said = model.decode(points)
        chances = zip(*steerer.chances(model.with_truncation().encode(said)), strict=True)
        for row, text, z, own in zip(rows, said, points, chances, strict=True):
            missed, lost, doubt = _judged(known, own, wanted[row], had[row])
            tried[row].append(
                _Candidate(missed, lost + _words_lost(texts[row], text), doubt, text, z)
            )
        # Once the attributes hold, a longer move could only lose more.
        if not (going := [row for row in going if all(x.missed for x in tried[row])]):
            break
    return list(map(_best, texts, tried))


def _judged(
    known: Mapping[str, Sequence[str]],
    chances: Sequence[np.ndarray],
    wanted: np.ndarray,
    had: np.ndarray,
) -> tuple[list[str], list[str], float]:
    missed, lost, doubt = [], [], 0.0
    for (name, values), own, asked, old in zip(known.items(), chances, wanted, had, strict=True):
        likeliest = int(own.argmax())
        problem = f"its {name} is {'unclear' if likeliest == asked else values[likeliest]}"
        if asked != FREE and own[asked] < _SURE:
            missed.append(problem)
            doubt += 1 - own[asked]
        if asked == FREE and old not in (FREE, likeliest):
            lost.append(problem)
    return missed, lost, doubt


def _words_lost(source: str, text: str) -> list[str]:
    old, new = (Counter(folded(x).split()) for x in (source, text))
    kept = (old & new).total()
    enough = kept >= _LEAST_KEPT * old.total()
    return [] if enough else [f"it keeps only {kept} of the {old.total()} words"]


def _stutters(source: str, text: str) -> list[str]:
    """A move that overshoots makes the decoder loop on the word that a classifier looks for."""
    gained = Counter(folded(text).split()) - Counter(folded(source).split())
    return [f"it repeats {word!r}" for word, n in gained.most_common(1) if n > _MOST_REPEATS]


def _best(source: str, tried: Sequence[_Candidate]) -> Edit:
    best = min(tried, key=lambda x: x.rank)
    problems = best.missed + best.lost + _stutters(source, best.text)
    return Edit(
        text=best.text,
        verified=not problems,
        problems=problems,
        roles={},
        method=METHOD,
        first=tried[0].text,
        candidates=len(tried),
        z=best.z,
    )
