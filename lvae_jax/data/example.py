"""One sentence, with whatever its corpus knows about it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

SPLITS = ("train", "validation", "test")


@dataclasses.dataclass(frozen=True)
class Example:
    text: str
    annotations: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, **self.annotations}
