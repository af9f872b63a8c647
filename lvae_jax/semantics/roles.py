"""Semantic roles: who did what to whom, as one tag a word for each predicate."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, overload

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.drawing import spans_svg


class Span(NamedTuple):
    """The words from `start` up to but excluding `end`, and the role that they play."""

    start: int
    end: int
    role: str


def spans_of(tags: Sequence[str]) -> list[Span]:
    """The spans in BIO tags or in plain ones, where a run of one role is one span."""
    spans: list[Span] = []
    for index, tag in enumerate(tags):
        if tag == "O":
            continue
        role = tag[2:] if tag.startswith(("B-", "I-")) else tag
        if spans and spans[-1][1:] == (index, role) and not tag.startswith("B-"):
            spans[-1] = Span(spans[-1].start, index + 1, role)
        else:
            spans.append(Span(index, index + 1, role))
    return spans


def tags_of(spans: Iterable[tuple[int, int, str]], length: int) -> list[str]:
    """BIO tags for a sentence of `length` words."""
    tags = ["O"] * length
    for start, end, role in spans:
        if not 0 <= start < end <= length:
            raise InputError(f"span {role} from {start} to {end} does not fit {length} words")
        if any(tag != "O" for tag in tags[start:end]):
            raise InputError(f"span {role} from {start} to {end} overlaps another")
        tags[start:end] = [f"B-{role}"] + [f"I-{role}"] * (end - start - 1)
    return tags


def _strings(values: object, what: str) -> tuple[str, ...]:
    if isinstance(values, Iterable) and not isinstance(values, str | dict):
        items = tuple(values)
        if all(isinstance(item, str) for item in items):
            return items
    raise InputError(f"{what} must be a list of strings")


class TaggedWords:
    """Words with a tag each, read as spans."""

    words: tuple[str, ...]
    tags: tuple[str, ...]

    @property
    def spans(self) -> list[Span]:
        return spans_of(self.tags)

    def text(self, span: Span) -> str:
        return " ".join(self.words[span.start : span.end])

    def __str__(self) -> str:
        pieces = list(self.words)
        for start, end, role in self.spans:
            pieces[start] = f"[{role} {pieces[start]}"
            pieces[end - 1] += "]"
        return " ".join(pieces)

    def _repr_svg_(self) -> str:
        return spans_svg(self.words, [self.spans])


@dataclasses.dataclass(frozen=True)
class Frame(TaggedWords):
    """One predicate, by its word's index, and the role of every word towards it."""

    words: tuple[str, ...]
    predicate: int
    tags: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", _strings(self.words, "a frame's words"))
        object.__setattr__(self, "tags", _strings(self.tags, "a frame's tags"))
        count = len(self.words)
        if len(self.tags) != count:
            raise InputError(f"a frame has {len(self.tags)} tags for {count} words")
        if isinstance(self.predicate, bool) or self.predicate not in range(count):
            raise InputError(f"predicate {self.predicate!r} is not an index into {count} words")
        object.__setattr__(self, "predicate", int(self.predicate))
        if nameless := {"", "B-", "I-"}.intersection(self.tags):
            raise InputError(f"tag {min(nameless)!r} names no role")

    @classmethod
    def from_json(cls, value: Any, words: Sequence[str]) -> "Frame":
        if not isinstance(value, dict) or not {"predicate", "tags"} <= value.keys():
            raise InputError('a frame must be an object with "predicate" and "tags"')
        return cls(_strings(words, "a frame's words"), value["predicate"], value["tags"])

    def to_json(self) -> dict[str, Any]:
        return {"predicate": self.predicate, "tags": list(self.tags)}

    @property
    def arguments(self) -> list[Span]:
        """The spans other than the predicate's own."""
        return [span for span in self.spans if span.role != "V"]


@dataclasses.dataclass(frozen=True)
class Roles(Sequence[Frame]):
    """The frames of one sentence, one for each predicate."""

    words: tuple[str, ...]
    frames: tuple[Frame, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", _strings(self.words, "a sentence's words"))
        object.__setattr__(self, "frames", tuple(self.frames))
        if not all(isinstance(x, Frame) and x.words == self.words for x in self.frames):
            raise InputError("a sentence's frames must each be a Frame over the same words")

    @classmethod
    def from_json(cls, value: Any, words: Sequence[str]) -> "Roles":
        if not isinstance(value, list | tuple):
            raise InputError(f"roles must be a list of frames, not {type(value).__name__}")
        sentence = _strings(words, "a sentence's words")
        return cls(sentence, tuple(Frame.from_json(frame, sentence) for frame in value))

    def to_json(self) -> list[dict[str, Any]]:
        return [frame.to_json() for frame in self.frames]

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self.frames)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Frame, ...]: ...
    def __getitem__(self, index: int | slice) -> Frame | tuple[Frame, ...]:
        return self.frames[index]

    def __str__(self) -> str:
        """A line for each frame, or the bare words if there is none."""
        return "\n".join(map(str, self.frames)) or " ".join(self.words)

    def _repr_svg_(self) -> str:
        return spans_svg(self.words, [frame.spans for frame in self.frames])
