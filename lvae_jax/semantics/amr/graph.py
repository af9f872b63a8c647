"""AMR graphs, read from and written as PENMAN notation."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import penman

from lvae_jax.base.errors import InputError
from lvae_jax.semantics.drawing import Node, tree_svg

MAX_DEPTH = 100
"""The most nodes nested in one another. Deeper graphs are neither read nor built."""

_NOT_INVERSES = frozenset({":consist-of", ":prep-out-of", ":prep-on-behalf-of"})
_TOKEN = re.compile(
    r"""(?P<comment>\#.*) | (?P<alignment>~(?:[a-z]\.?)?[0-9]+(?:,[0-9]+)*)
    | (?P<string>"[^"\\]*(?:\\.[^"\\]*)*") | (?P<open>\() | (?P<close>\)) | (?P<slash>/)
    | (?P<role>:[^\s"()/:~]+) | (?P<symbol>[^\s"()/:~]+) | (?P<other>\S)""",
    re.VERBOSE,
)
# For what is expected next: the tokens that will do, and what is expected after each.
_GRAMMAR = {
    "'('": {"comment": "'('", "open": "a variable"},
    "a variable": {"symbol": "'/'"},
    "'/'": {"slash": "a concept"},
    "a concept": {"symbol": "a role or ')'", "string": "a role or ')'"},
    "a role or ')'": {"role": "a target", "close": "a role or ')'"},
    "a target": {"open": "a variable", "symbol": "a role or ')'", "string": "a role or ')'"},
    "nothing more": {},
}


class Triple(NamedTuple):
    """An edge. The role `:instance` leads from a variable to its concept."""

    source: str
    role: str
    target: str


def normalised(source: str, role: str, target: str) -> Triple:
    """The edge between two variables, turned round if its role is an inverse."""
    if role.endswith("-of") and role not in _NOT_INVERSES:
        return Triple(target, role.removesuffix("-of"), source)
    return Triple(source, role, target)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Amr:
    """A rooted graph. Two are equal if they have the same top and triples, in any layout."""

    text: str
    """PENMAN notation on one line, without comments or alignments."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"an AMR must be a PENMAN string, not {type(self.text).__name__}")
        tree = penman.parse(" ".join(_checked_tokens(self.text)))
        object.__setattr__(self, "text", penman.format(tree, indent=None))

    @classmethod
    def parse(cls, text: str) -> "Amr":
        """Reads `(m / make-01 :ARG0 (b / bee))`, after any lines that start with `#`."""
        return cls(text)

    @classmethod
    def from_json(cls, value: str) -> "Amr":
        return cls(value)

    def to_json(self) -> str:
        return self.text

    @property
    def top(self) -> str:
        """The root's variable."""
        return self.triples[0].source

    @property
    def concepts(self) -> dict[str, str]:
        """The concept of each variable."""
        return {source: target for source, role, target in self.triples if role == ":instance"}

    @functools.cached_property
    def triples(self) -> tuple[Triple, ...]:
        """Every edge once, in the order written, with inverse roles turned round."""
        tree = penman.parse(self.text)
        variables = {variable for variable, _ in tree.nodes()}
        return tuple(dict.fromkeys(_triples(tree.node, variables)))

    def __str__(self) -> str:
        return penman.format(penman.parse(self.text), indent=4)

    def __repr__(self) -> str:
        return f"Amr.parse({self.text!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Amr):
            return NotImplemented
        return self.top == other.top and set(self.triples) == set(other.triples)

    def __hash__(self) -> int:
        return hash((self.top, frozenset(self.triples)))

    def _repr_svg_(self) -> str:
        return tree_svg(_drawn(penman.parse(self.text).node, "", self.concepts))


def _checked_tokens(text: str) -> Iterator[str]:
    """Penman itself forgives missing parts and trailing text, and recurses without limit."""
    expected, depth, defined = "'('", 0, set()
    for number, line in enumerate(text.splitlines(), 1):
        for match in _TOKEN.finditer(line):
            kind, token = str(match.lastgroup), match[0]
            if kind == "alignment" and depth:
                continue
            depth += (kind == "open") - (kind == "close")
            cause = None
            if kind not in _GRAMMAR[expected]:
                cause = f"expected {expected}, found {token[:40]!r}"
            elif depth > MAX_DEPTH:
                cause = f"nested more than {MAX_DEPTH} deep"
            elif expected == "a variable" and token in defined:
                cause = f"variable {token[:40]!r} is defined twice"
            if cause:
                raise InputError(f"AMR, line {number}, character {match.start() + 1}: {cause}")
            if expected == "a variable":
                defined.add(token)
            expected = _GRAMMAR[expected][kind] if depth or not defined else "nothing more"
            if kind != "comment":
                yield token
    if expected != "nothing more":
        raise InputError(f"AMR ends too soon: expected {expected}")


def _triples(node: Any, variables: set[str]) -> Iterator[Triple]:
    variable, [(_, concept), *edges] = node
    yield Triple(variable, ":instance", concept)
    for role, target in edges:
        if not isinstance(target, str):
            yield normalised(variable, role, target[0])
            yield from _triples(target, variables)
        else:
            yield (normalised if target in variables else Triple)(variable, role, target)


def _drawn(node: Any, role: str, concepts: dict[str, str]) -> Node:
    if isinstance(node, str):
        back = "\N{ANTICLOCKWISE OPEN CIRCLE ARROW}"
        return Node(f"{back} {node} / {concepts[node]}" if node in concepts else node, (), role)
    variable, [(_, concept), *edges] = node
    below = tuple(_drawn(target, edge, concepts) for edge, target in edges)
    return Node(f"{variable} / {concept}", below, role)


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
