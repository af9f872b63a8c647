"""The sentences around one sentence."""

import dataclasses
import numbers
from collections.abc import Iterable

import numpy as np

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.settings import checked_count, checked_seed
from lvae_jax.probes.code_subject import CodeSubject, subject_of
from lvae_jax.probes.interpolation import MOST_STEPS
from lvae_jax.probes.paths import along, random_walk
from lvae_jax.probes.subject import Subject
from lvae_jax.runtime.codec import Codec

WALKS = ("dimension", "brownian", "ou")
SCALES = ("prior", "posterior")
STEP_SIZE, PULL = 0.25, 0.3
_LARGEST_RATE = 1e6


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traversal:
    """Each list has one entry a point."""

    sentences: list[str]
    distances: list[float]
    """Euclidean, from the sentence's own vector."""
    dimensions: list[int] | None
    """The coordinate that was set. None for a random walk."""
    values: list[float] | None
    """What it was set to: a number, or a code."""


def traverse(
    model: Codec,
    text: str,
    *,
    walk: str = "dimension",
    steps: int = 9,
    dimensions: int | Iterable[int] | None = None,
    scale: str | None = None,
    step_size: float | None = None,
    pull: float | None = None,
    seed: int = 0,
    group: str | None = None,
) -> Traversal:
    """Decodes `steps` points near a sentence's vector.

    The `dimension` walk sweeps each of `dimensions` (by default the one farthest from 0) over the
    range of the `prior` or the `posterior`. A `brownian` walk adds noise of `step_size` to every
    coordinate; an `ou` walk is also drawn back to its start at the rate `pull`.

    Only the named `group` moves, if one is given. Dimensions count from the whole latent's start.

    With one code a token, a dimension is a token's position, and takes its `steps` nearest codes.
    """
    steps = checked_count("steps", steps, 2, MOST_STEPS)
    random = np.random.default_rng(checked_seed(seed))
    if walk not in WALKS:
        raise unknown("walk", walk, WALKS)
    for name, value, walks in [
        ("dimensions", dimensions, WALKS[:1]),
        ("scale", scale, WALKS[:1]),
        ("step_size", step_size, WALKS[1:]),
        ("pull", pull, WALKS[2:]),
    ]:
        if value is not None and walk not in walks:
            raise InputError(f"{name} applies to the {' or '.join(walks)} walk, not to {walk}")
    subject = subject_of(model)
    if group is not None and group not in subject.groups:
        lacking = InputError("group: this model's latent is one group; graph-vae's has two")
        raise unknown("group", str(group), subject.groups) if subject.groups else lacking
    if isinstance(subject, CodeSubject):
        if walk != "dimension" or scale is not None:
            raise InputError("with one code a token there is only the dimension walk, and no scale")
        return _among_codes(subject, text, dimensions, steps)
    [start] = subject.encode([text])
    swept = values = None
    moving = np.zeros(len(start), bool)
    moving[subject.groups[group] if group else slice(None)] = True
    if walk == "dimension":
        chosen = _dimensions(
            dimensions, int(np.where(moving, abs(start), -1).argmax()), len(start), steps
        )
        if outside := [dimension for dimension in chosen if not moving[dimension]]:
            first, last = np.flatnonzero(moving)[[0, -1]]
            raise InputError(
                f"dimension {outside[0]} is not in {group}, which is {first} to {last}"
            )
        centres, scales = _range(subject, text, start, scale or "prior")
        path = np.concatenate([along(start, d, centres[d], scales[d], steps) for d in chosen])
        swept = [dimension for dimension in chosen for _ in range(steps)]
        values = path[np.arange(len(path)), swept].tolist()
    else:
        size = _rate("step_size", step_size, STEP_SIZE)
        path = random_walk(start, steps, size, _rate("pull", pull, PULL) * (walk == "ou"), random)
        path = np.where(moving, path, start)
    return Traversal(
        sentences=subject.decode(path),
        distances=np.linalg.norm(path - start, axis=1).tolist(),
        dimensions=swept,
        values=values,
    )


def _among_codes(
    subject: CodeSubject, text: str, asked: int | Iterable[int] | None, steps: int
) -> Traversal:
    [states], codebook = subject.points([text]), subject.codec.codebook
    places = _dimensions(asked, subject.telling_places(states)[0], len(states), steps)
    points = [(place, row) for place in places for row in subject.around(states, place, steps)]
    own = codebook[subject.chosen(states)]
    return Traversal(
        sentences=subject.say([row for _, row in points]),
        distances=[float(np.linalg.norm(codebook[row] - own)) for _, row in points],
        dimensions=[place for place, _ in points],
        values=[int(row[place]) for place, row in points],
    )


def _dimensions(asked: int | Iterable[int] | None, usual: int, size: int, steps: int) -> list[int]:
    if asked is None:
        return [usual]
    listed = asked if isinstance(asked, Iterable) else [asked]
    chosen = [checked_count("dimension", dimension, 0, size - 1) for dimension in listed]
    checked_count("steps times dimensions", steps * len(chosen), 1, MOST_STEPS)
    return chosen


def _range(
    subject: Subject, text: str, start: np.ndarray, scale: str
) -> tuple[np.ndarray, np.ndarray]:
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    if scale == "prior":
        return np.zeros(len(start)), np.ones(len(start))
    if (deviation := subject.examine([text]).deviation) is None:
        raise InputError("scale: this codec has no posterior, so use the prior's")
    return start, deviation[0]


def _rate(name: str, value: float | None, default: float) -> float:
    if value is None:
        return default
    if not (isinstance(value, numbers.Real) and 0 <= value <= _LARGEST_RATE):
        raise InputError(f"{name} must be a number from 0 to {_LARGEST_RATE:g}, not {value!r}")
    return float(value)
