"""A graph while it is being built, and how it is laid out once finished."""

import collections
import dataclasses
import string
from typing import Any

import penman

from lvae_jax.semantics.amr.graph import MAX_DEPTH, Amr, Triple, normalised


@dataclasses.dataclass(eq=False)
class Edge:
    role: str
    """Without its colon."""
    target: "Concept"
    guessed: bool = True
    """Whether the role comes from the tree alone, so that a frame may still change it."""


@dataclasses.dataclass(eq=False)
class Concept:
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


def finished(top: Concept) -> Amr:
    """What can be reached from `top`. Breadth first, so a shared node is defined near the root."""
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
        for edge in sorted(map(_reified, concept.edges), key=_core_roles_first):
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
            triple = normalised(variable, role, name)
            if target is not concept and triple not in written:
                written.add(triple)
                branches.append((role, branch))
    return Amr(penman.format(penman.Tree(root), indent=None))


def _reified(edge: Edge) -> Edge:
    """AMR has no roles for causes and likenesses: each becomes a predicate of its own."""
    if edge.role == "cause":
        return Edge("ARG1-of", Concept("cause-01").add("ARG0", edge.target))
    if edge.role == "likeness":
        return Edge("ARG1-of", Concept("resemble-01").add("ARG2", edge.target))
    return edge


def _core_roles_first(edge: Edge) -> str:
    return edge.role if edge.role[:-1] == "ARG" else "other"
