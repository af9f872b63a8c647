"""One sentence, with whatever its corpus knows about it."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

SPLITS = ("train", "validation", "test")


@dataclasses.dataclass(frozen=True)
class Example:
    text: str
    annotations: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    origin: str = dataclasses.field(default="", compare=False, repr=False)
    """Its file and line, if it has any, for errors that are found later."""

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, **self.annotations}


def role_tags(example: Example) -> list[str] | None:
    """Without B- and I-. A word in several frames keeps its first tag other than O."""
    roles, frames = example.annotations.get("roles"), example.annotations.get("frames")
    if roles is None and isinstance(frames, list):
        rows = [frame.get("tags") for frame in frames if isinstance(frame, dict)]
        tagged = zip(*(row for row in rows if isinstance(row, list)), strict=False)
        roles = [next((tag for tag in tags if tag != "O"), "O") for tags in tagged]
    if not isinstance(roles, list) or len(roles) != len(example.text.split()):
        return None
    return [plain_tag(str(tag)) for tag in roles]


def plain_tag(tag: str) -> str:
    """In capitals, without B- or I-."""
    return re.sub("^[BI]-", "", tag.upper())
