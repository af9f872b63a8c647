"""AMR graphs: `Amr` in PENMAN notation, and `Concept` for the nodes of one being built."""

import collections
import dataclasses
import functools
import re
import string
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


def deinvert(source: str, role: str, target: str) -> Triple:
    """The edge between two variables, turned round if its role is an inverse."""
    if role.endswith("-of") and role not in _NOT_INVERSES:
        return Triple(target, role.removesuffix("-of"), source)
    return Triple(source, role, target)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Amr:
    """An Abstract Meaning Representation: a rooted graph of concepts and roles.

    Two graphs are equal if they have the same top and triples, in any layout. `str` gives indented
    PENMAN notation, and a notebook draws the graph.

    Args:
        text: The graph in PENMAN notation.

    Example:
        ```python
        [graph] = lvae.annotate("amr", "bees make honey")
        print(graph.concepts[graph.top], graph.triples)
        ```
    """

    text: str
    """PENMAN notation on one line, without comments or alignments."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"an AMR must be a PENMAN string, not {type(self.text).__name__}")
        tree = penman.parse(" ".join(_checked_tokens(self.text)))
        object.__setattr__(self, "text", penman.format(tree, indent=None))

    @classmethod
    def parse(cls, text: str) -> "Amr":
        """Reads PENMAN notation.

        Args:
            text: One graph, after any comment lines that start with `#`. Alignments are dropped.

        Returns:
            The graph.

        Example:
            ```python
            graph = lvae.semantics.Amr.parse("(m / make-01 :ARG0 (b / bee))")
            ```
        """
        return cls(text)

    @classmethod
    def from_json(cls, value: str) -> "Amr":
        """Reads what `to_json` wrote.

        Args:
            value: PENMAN notation.

        Returns:
            The graph.

        Example:
            ```python
            assert lvae.semantics.Amr.from_json(graph.to_json()) == graph
            ```
        """
        return cls(value)

    def to_json(self) -> str:
        """Writes the graph as a JSON value.

        Returns:
            PENMAN notation, on one line.

        Example:
            ```python
            json.dumps({"amr": graph.to_json()})
            ```
        """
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
        return tree_svg(_drawing_node(penman.parse(self.text).node, "", self.concepts))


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
            yield deinvert(variable, role, target[0])
            yield from _triples(target, variables)
        else:
            yield (deinvert if target in variables else Triple)(variable, role, target)


def _drawing_node(node: Any, role: str, concepts: dict[str, str]) -> Node:
    if isinstance(node, str):
        back = "\N{ANTICLOCKWISE OPEN CIRCLE ARROW}"
        return Node(f"{back} {node} / {concepts[node]}" if node in concepts else node, (), role)
    variable, [(_, concept), *edges] = node
    below = tuple(_drawing_node(target, edge, concepts) for edge, target in edges)
    return Node(f"{variable} / {concept}", below, role)


def string_constant(text: str) -> str:
    """The text as a PENMAN string, in quotes."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


@dataclasses.dataclass(eq=False)
class Edge:
    role: str
    """Without its colon."""
    target: "Concept"
    guessed: bool = True
    """Whether the role comes from the tree alone, so that a frame may still change it."""


@dataclasses.dataclass(eq=False)
class Concept:
    """A node of a graph that is being built, with its outgoing edges."""

    name: str
    subject_role: str = "domain"
    is_constant: bool = False
    edges: list[Edge] = dataclasses.field(default_factory=list)
    merged_into: "Concept | None" = None

    def add(self, role: str, target: "Concept | str") -> "Concept":
        """Adds an edge, to a new concept if given a name, and returns this concept."""
        self.edges.append(Edge(role, Concept(target) if isinstance(target, str) else target))
        return self

    def set(self, role: str, value: object) -> "Concept":
        """Adds an edge to a constant, and returns this concept."""
        return self.add(role, Concept(str(value), is_constant=True))

    def has(self, role: str) -> bool:
        return any(edge.role == role for edge in self.edges)

    def under(self, name: str, role: str) -> "Concept":
        """A new concept above this one. Either leads to the other, whichever is reached first."""
        outer = Concept(name).add(role, self)
        self.add(f"{role}-of", outer)
        return outer

    def representative(self) -> "Concept":
        """The concept that this one was merged into, or itself."""
        concept = self
        while concept.merged_into:
            concept = concept.merged_into
        return concept

    def merge_into(self, other: "Concept") -> None:
        """From now on the two are one node, with the other's name."""
        this, other = self.representative(), other.representative()
        if this is not other:
            other.edges += this.edges
            this.merged_into = other


def to_amr(top: Concept) -> Amr:
    """The graph below `top`, breadth first so that a shared node is defined near the root."""
    nodes: dict[Concept, tuple[str, list[Any]]] = {}
    letters: collections.Counter[str] = collections.Counter()
    queue: collections.deque[tuple[Concept, int]] = collections.deque()
    written: set[Triple] = set()

    def define(concept: Concept, depth: int) -> tuple[str, list[Any]]:
        name = concept.name
        if concept.is_constant:  # a constant can be neither the root nor the start of an edge
            concept.edges.insert(0, Edge("quant", Concept(name, is_constant=True)))
            name = "numerical-quantity"
        letter = name[0] if name[0] in string.ascii_lowercase else "x"
        letters[letter] += 1
        variable = letter + (str(letters[letter]) if letters[letter] > 1 else "")
        nodes[concept] = (variable, [("/", name)])
        queue.append((concept, depth))
        return nodes[concept]

    root = define(top.representative(), 1)
    while queue:
        concept, depth = queue.popleft()
        variable, branches = nodes[concept]
        for edge in sorted(map(_reify, concept.edges), key=_core_roles_first):
            role, target = f":{edge.role}", edge.target.representative()
            branch: Any
            if target in nodes:
                branch = name = nodes[target][0]
            elif target.is_constant and not target.edges and not role.endswith("-of"):
                branch = name = target.name
            elif depth < MAX_DEPTH:
                branch = define(target, depth + 1)
                name = branch[0]
            else:
                continue
            triple = deinvert(variable, role, name)
            if target is not concept and triple not in written:
                written.add(triple)
                branches.append((role, branch))
    return Amr(penman.format(penman.Tree(root), indent=None))


def _reify(edge: Edge) -> Edge:
    """AMR has no roles for causes and likenesses: each becomes a predicate of its own."""
    if edge.role == "cause":
        return Edge("ARG1-of", Concept("cause-01").add("ARG0", edge.target))
    if edge.role == "likeness":
        return Edge("ARG1-of", Concept("resemble-01").add("ARG2", edge.target))
    return edge


def _core_roles_first(edge: Edge) -> str:
    return edge.role if edge.role[:-1] == "ARG" else "other"
