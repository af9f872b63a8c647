"""Sums, differences, averages and analogies of sentences."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from lvae_jax.base.errors import InputError
from lvae_jax.data.cleaning import listed
from lvae_jax.probes.code_subject import subject_of
from lvae_jax.runtime.codec import Codec


@dataclasses.dataclass(frozen=True, kw_only=True)
class Arithmetic:
    sentences: list[str]
    """The decoded result, as a list of one."""
    norm: float
    """The result's length. Far from `input_norms`, it lies where the decoder has never been."""
    input_norms: list[float]
    """Of the first sentence, those added and those taken away."""


def arithmetic(
    model: Codec,
    text: str,
    *,
    plus: str | Iterable[str] = (),
    minus: str | Iterable[str] = (),
    average: bool = False,
) -> Arithmetic:
    """Decodes a sentence's vector with others added and taken away, or the `average` of the sum."""
    added, taken = listed(plus), listed(minus)
    if not added and not taken:
        raise InputError("give a sentence to add (plus) or to take away (minus)")
    if average and taken:
        raise InputError("average applies to a sum, and cannot go with minus")
    subject, count = subject_of(model), 1 + len(added)
    points = subject.points([text, *added, *taken])
    result = subject.combined(points, [1 / count if average else 1] * count + [-1] * len(taken))
    return Arithmetic(
        sentences=subject.say([result]),
        norm=float(np.linalg.norm(result)),
        input_norms=[float(np.linalg.norm(point)) for point in points],
    )
