"""A sentence as a hierarchy of simpler ones, and the `Rewrite` that each splitting rule returns."""

import dataclasses
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.semantics.drawing import Node, tree_svg
from lvae_jax.semantics.trees import Tree

MAX_SENTENCES = 64
"""The most simple sentences that one sentence gives, and so the deepest nesting too."""

Relation = Literal[
    "ATTRIBUTION",
    "BACKGROUND",
    "CAUSE",
    "CONDITION",
    "CONTRAST",
    "DISJUNCTION",
    "ELABORATION",
    "LIST",
    "NOUN_BASED",
    "PURPOSE",
    "RESULT",
    "SPATIAL",
    "TEMPORAL",
    "TEMPORAL_AFTER",
    "TEMPORAL_BEFORE",
    "UNKNOWN",
]
"""What a sentence is to the one that it depends on: its cause, what came before it, and so on."""

_NO_SPLIT = (None, None, "", (), None)


class SimpleSentence(NamedTuple):
    """A simple sentence. `depends_on` indexes the list; only the first depends on none."""

    text: str
    level: int
    relation: Relation | None
    cue: str
    depends_on: int | None

    @property
    def role(self) -> str:
        """Either "core" or "context"."""
        return "context" if self.level else "core"


@dataclasses.dataclass(frozen=True)
class Clauses:
    """A sentence as a hierarchy of simpler ones. `sentences` is the flat list of the simplest.

    `str` gives an outline, and a notebook draws the hierarchy.

    Args:
        text: The sentence. A simple one has no other argument.
        rule: The name of the rule that split it.
        relation: The rhetorical relation between the parts, such as `CAUSE`.
        cue: The words that linked the parts, such as "because".
        core: The parts of a coordination, or else the main clause alone.
        context: The subordinate part, if there is one core part.

    Example:
        ```python
        [clauses] = lvae.annotate("clauses", "Ice melts if it is heated.")
        for sentence in clauses.sentences:
            print(sentence.role, sentence.relation, sentence.text)
        ```
    """

    text: str
    rule: str | None = None
    relation: Relation | None = None
    cue: str = ""
    core: tuple["Clauses", ...] = ()
    context: "Clauses | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "core", tuple(self.core))
        if not isinstance(self.text, str) or not isinstance(self.cue, str):
            raise InputError("clauses: text and cue must be strings")
        if (self.rule, self.relation, self.cue, self.core, self.context) != _NO_SPLIT:
            self._check_split()

    def _check_split(self) -> None:
        if not isinstance(self.rule, str) or not self.rule:
            raise InputError("clauses: a split needs the name of its rule")
        if self.relation not in get_args(Relation):
            raise unknown("relation", str(self.relation), get_args(Relation))
        if not all(isinstance(part, Clauses) for _, part in self._parts()):
            raise InputError("clauses: the parts of a split must be Clauses")
        if not self.core or (len(self.core) == 1) != (self.context is not None):
            raise InputError("clauses: a split has several core parts, or one and a context")
        if len(self.sentences) > MAX_SENTENCES:
            raise InputError(f"clauses: more than {MAX_SENTENCES} simple sentences")

    @property
    def sentences(self) -> list[SimpleSentence]:
        """The simple sentences, each core before its contexts."""
        found: list[SimpleSentence] = []
        self._collect(found, SimpleSentence("", 0, None, "", None))
        return found

    def _collect(self, found: list[SimpleSentence], link: SimpleSentence) -> None:
        """The first sentence below inherits `link`. Each later part depends on the one before."""
        if not self.core:
            found.append(link._replace(text=self.text))
        previous = None
        for role, part in self._parts():
            if previous is not None:
                level = link.level + (role == "context")
                link = SimpleSentence("", level, self.relation, self.cue, previous)
            previous = len(found)
            part._collect(found, link)

    def _parts(self) -> Iterator[tuple[str, "Clauses"]]:
        yield from (("core", part) for part in self.core)
        if self.context is not None:
            yield "context", self.context

    @classmethod
    def from_json(cls, value: Any) -> "Clauses":
        """Reads what `to_json` wrote.

        Args:
            value: A dictionary with a `hierarchy`. Its `sentences` may be left out, but must not
                contradict the hierarchy.

        Returns:
            The hierarchy.

        Example:
            ```python
            assert lvae.semantics.Clauses.from_json(clauses.to_json()) == clauses
            ```
        """
        if not isinstance(value, dict) or "hierarchy" not in value:
            raise InputError('clauses must be an object with a "hierarchy"')
        clauses = _read(value["hierarchy"], MAX_SENTENCES)
        if "sentences" in value and value["sentences"] != clauses.to_json()["sentences"]:
            raise InputError('clauses: "sentences" are not those of the "hierarchy"')
        return clauses

    def to_json(self) -> dict[str, Any]:
        """Writes the clauses as a JSON value.

        Returns:
            A dictionary with the flat list as `sentences` and the nested parts as `hierarchy`.

        Example:
            ```python
            print([sentence["text"] for sentence in clauses.to_json()["sentences"]])
            ```
        """
        sentences = [{"text": x.text, "role": x.role, **x._asdict()} for x in self.sentences]
        return {"sentences": sentences, "hierarchy": self._hierarchy()}

    def _hierarchy(self) -> dict[str, Any]:
        if not self.core:
            return {"text": self.text}
        return {
            "text": self.text,
            "rule": self.rule,
            "relation": self.relation,
            "cue": self.cue,
            "core": [part._hierarchy() for part in self.core],
            "context": None if self.context is None else self.context._hierarchy(),
        }

    def __str__(self) -> str:
        """The hierarchy as an outline, with a line for each split and each simple sentence."""
        if not self.core:
            return self.text
        parts = "\n".join(f"{role}: {part}" for role, part in self._parts())
        return f"{self._heading()} [{self.rule}]\n{textwrap.indent(parts, '  ')}"

    def _heading(self) -> str:
        return f'{self.relation} "{self.cue}"' if self.cue else str(self.relation)

    def _repr_svg_(self) -> str:
        return tree_svg(self._node(""))

    def _node(self, edge: str) -> Node:
        if not self.core:
            return Node(textwrap.fill(self.text, 24), (), edge)
        below = tuple(part._node(role) for role, part in self._parts())
        return Node(f"{self._heading()}\n{self.rule}", below, edge)


def _read(value: Any, depth_left: int) -> Clauses:
    if not depth_left:
        raise InputError(f"clauses are nested more than {MAX_SENTENCES} deep")
    if not isinstance(value, dict) or "text" not in value:
        raise InputError('clauses: each part must be an object with a "text"')
    fields = [field.name for field in dataclasses.fields(Clauses)]
    if extra := [key for key in value if key not in fields]:
        raise unknown("field of clauses", str(extra[0]), fields)
    core, context = value.get("core", []), value.get("context")
    if not isinstance(core, list):
        raise InputError('clauses: "core" must be a list')
    parts: dict[str, Any] = {
        "core": tuple(_read(part, depth_left - 1) for part in core),
        "context": None if context is None else _read(context, depth_left - 1),
    }
    return Clauses(**(value | parts))


class Rewrite(NamedTuple):
    """Several core clauses, or one with a context. The cue is the words that linked them."""

    relation: Relation
    cue: str
    core: tuple[Tree, ...]
    context: Tree | None = None


def subordinate(relation: Relation, cue: str, core: Tree, context: Tree) -> Rewrite:
    return Rewrite(relation, cue, (core,), context)


def cue_table(cues: dict[Relation, str]) -> dict[str, Relation]:
    """From each relation's cues, separated by commas, to each cue's relation."""
    return {cue.strip(): relation for relation, some in cues.items() for cue in some.split(",")}
