"""The steps by which the meanings of words combine into the meaning of a sentence."""

import dataclasses
import textwrap
from collections.abc import Iterator
from typing import Any

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.drawing import Node, tree_svg
from lvae_jax.semantics.logic.evaluation import beta_reduce, rename_bound_variables
from lvae_jax.semantics.logic.terms import MAX_DEPTH, FunctionType, LambdaTerm, TooLargeError, Type


@dataclasses.dataclass(frozen=True)
class Derivation:
    """A phrase, its reduced term, and the derivations of its parts in the sentence's order."""

    phrase: str
    """Empty for a meaning that no word carries, such as the determiner of "bees"."""
    term: LambdaTerm
    parts: tuple["Derivation", ...] = ()
    assumption: str = ""
    """The reading chosen at this step, where English allows another."""
    depth: int = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", 1 + max((x.depth for x in self.parts), default=0))
        if self.depth > MAX_DEPTH:
            raise TooLargeError(f"a derivation is nested more than {MAX_DEPTH} deep")

    @property
    def type(self) -> Type:
        """The type of the phrase's term."""
        return self.term.type

    @property
    def assumptions(self) -> list[str]:
        """The assumptions of every step, each once."""
        return list(dict.fromkeys(step.assumption for step in self.steps() if step.assumption))

    def steps(self) -> Iterator["Derivation"]:
        """Every step, parts before the whole."""
        for part in self.parts:
            yield from part.steps()
        yield self

    @classmethod
    def from_json(cls, value: Any) -> "Derivation":
        return _read(value, MAX_DEPTH)

    def to_json(self) -> dict[str, Any]:
        optional = {"parts": [x.to_json() for x in self.parts], "assumption": self.assumption}
        given = {name: value for name, value in optional.items() if value}
        return {"phrase": self.phrase, "term": self.term.to_json(), **given}

    def __str__(self) -> str:
        """A line for each step, with the parts indented under the whole."""
        below = [f"  {line}" for part in self.parts for line in str(part).split("\n")]
        return "\n".join([f"{self.phrase or '∅'}: {self.term} : {self.type}", *below])

    def _repr_svg_(self) -> str:
        return tree_svg(self.node())

    def node(self) -> Node:
        label = "\n".join([*wrap_label(self.phrase or "∅"), *wrap_label(str(self.term))])
        return Node(label, tuple([part.node() for part in self.parts]), edge=str(self.type))


def wrap_label(text: str, width: int = 44) -> list[str]:
    """The lines of a label, so that one long formula does not stretch a whole drawing."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def combine(left: Derivation, right: Derivation) -> Derivation:
    """Function application, in whichever direction the types allow."""
    forwards = isinstance(left.type, FunctionType) and left.type.argument == right.type
    return derivation_step(
        left.term(right.term) if forwards else right.term(left.term), left, right
    )


def derivation_step(term: LambdaTerm, *parts: Derivation, phrase: str = "") -> Derivation:
    """The step that gives these parts this meaning."""
    phrase = phrase or " ".join(part.phrase for part in parts if part.phrase)
    return Derivation(phrase, rename_bound_variables(beta_reduce(term)), parts)


def _read(value: Any, depth_left: int) -> Derivation:
    if not depth_left:
        raise TooLargeError(f"a derivation is nested more than {MAX_DEPTH} deep")
    match {"parts": [], "assumption": "", **value} if isinstance(value, dict) else None:
        case {"phrase": str(phrase), "term": term, "parts": list(parts), "assumption": str(note)}:
            below = tuple([_read(part, depth_left - 1) for part in parts])
            return Derivation(phrase, LambdaTerm.from_json(term), below, note)
    raise InputError('a derivation must be an object with "phrase", "term" and a list of "parts"')
