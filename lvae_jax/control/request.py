"""What is asked of an edit, and what comes back."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float


@dataclasses.dataclass(frozen=True)
class Request:
    text: str
    _: dataclasses.KW_ONLY
    roles: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Each role's new content, as in `{"ARG0": "humans"}`."""
    take: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """For each role, another sentence whose phrase of that role it gets."""
    attributes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """As in `{"tense": "past"}`."""
    tags: str | Sequence[str] | None = None
    """The role of each word of `text`, if it is not to be labelled."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Edit:
    text: str
    """The best candidate, which may be wrong unless it is verified."""
    verified: bool
    """Whether it changed as asked, and kept every other word and role."""
    problems: list[str]
    """Why it is not verified."""
    roles: dict[str, str]
    """Its phrases, as the labeller sees them. The method `attributes` labels none."""
    method: str
    first: str
    """The first candidate."""
    candidates: int
    """How many were decoded."""
    z: Float[np.ndarray, " latent"] | None = dataclasses.field(repr=False, compare=False)
    """The latent that decodes to `text`."""
    error: str | None = None
    """Why the request is impossible. Then nothing was decoded: `text` is empty and `z` None."""
