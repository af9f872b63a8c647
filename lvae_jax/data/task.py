"""What a sequence model reads and what it writes, with an inference type as plain text."""

import dataclasses
import re
from typing import Literal, NamedTuple

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.base.settings import Settings, bounded
from lvae_jax.data.steps import MOST_PREMISES, TYPE_COLUMN, Step, plain_type

_PHRASE = "the inference type is"


class Conclusion(NamedTuple):
    text: str
    type: str | None = None
    """The one that was asked for, or that the model names."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Task(Settings):
    source: Literal["auto", "text", "premises"] = "auto"
    """`auto` is the premises if the data has any, and else the sentence itself."""
    type_as: Literal["none", "encoder_prefix", "decoder_prefix", "decoder_suffix"] = "none"
    type_column: str = TYPE_COLUMN
    type_dropout: float = bounded(0.1, least=0, most=1)
    """The share of steps that lose their encoder prefix, so that none need be given in use."""
    types: tuple[str, ...] = ()
    """Filled in from the data, as is the most `premises` that a step has."""
    premises: int = bounded(1, least=1, most=MOST_PREMISES)

    @property
    def parts(self) -> int:
        """The most texts that the encoder reads together."""
        return self.premises + (self.type_as == "encoder_prefix")

    @property
    def takes_type(self) -> bool:
        return self.type_as in ("encoder_prefix", "decoder_prefix")

    @property
    def says_type(self) -> bool:
        return self.type_as in ("decoder_prefix", "decoder_suffix")

    def known_type(self, name: str) -> str:
        if not self.takes_type:
            raise InputError(
                f"type: this model takes none; it was trained with task.type_as={self.type_as}"
            )
        if (plain := plain_type(str(name))) not in self.types:
            raise unknown("type", str(name)[:40], self.types)
        return str(plain)

    def inputs(self, step: Step) -> tuple[str, ...]:
        """The encoder reads these as one text, each with its own end marker."""
        typed = step.type and self.type_as == "encoder_prefix"
        return (f"{_PHRASE} {step.type}", *step.premises) if typed else step.premises

    def opening(self, step: Step) -> str:
        return f"{_PHRASE} {step.type}." if step.type and self.type_as == "decoder_prefix" else ""

    def target(self, step: Step) -> str:
        if step.type and self.type_as == "decoder_suffix":
            return f"{step.conclusion}. {_PHRASE} {step.type}"
        return f"{self.opening(step)} {step.conclusion}".strip()

    def parsed(self, said: str) -> Conclusion:
        """The inverse of `target`. A phrase that names no known type is dropped too."""
        known = "|".join(map(re.escape, sorted(self.types, key=len, reverse=True)))
        patterns = {
            "decoder_prefix": rf"{_PHRASE} (?P<type>{known}|\S*?)(?:\.| |$) ?(?P<text>.*)",
            "decoder_suffix": rf"(?P<text>.*?)\.? ?{_PHRASE} ?(?P<type>.*)",
        }
        if not (self.says_type and (found := re.fullmatch(patterns[self.type_as], said, re.S))):
            return Conclusion(said)
        return Conclusion(found["text"], found["type"] if found["type"] in self.types else None)
