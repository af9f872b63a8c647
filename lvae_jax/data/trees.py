"""Trees without their words, as the padded graphs and bracket sequences that a network reads."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import jraph
import numpy as np
from jaxtyping import Array, Int

from lvae_jax.base.errors import InputError
from lvae_jax.data.buckets import Rows
from lvae_jax.data.example import Example
from lvae_jax.data.tokens import TokenRows
from lvae_jax.semantics.expressions import parse_latex, read_operators
from lvae_jax.semantics.trees import Tree

TreeKind = Literal["constituency", "expression"]
COLUMNS = {"constituency": "tree", "expression": "expression_tree"}

PADDING, CLOSE, UNKNOWN, FIRST_LABEL = range(4)
MOST_LABELS, LAST_PLACE = 1000, 7

_FEWEST_NODES = 32
_FUNCTION_TAG = re.compile(r"(?<=[A-Z])[-=].*")


class TreeError(InputError):
    """A sentence's tree is malformed or too large."""


class Trees(NamedTuple):
    graphs: jraph.GraphsTuple
    """Each row is a padded jraph graph of its own, so all arrays split with the batch.

    A node holds its label and its place among its siblings. Edges run both ways.
    """
    brackets: Int[Array | np.ndarray, "batch length"]
    """Labels in pre-order, with `CLOSE` after the last child of a node."""


def has_tree(example: Example, kind: TreeKind) -> bool:
    return example.annotations.get(COLUMNS[kind]) not in (None, "")


def trees_of(examples: Sequence[Example], kind: TreeKind, max_nodes: int) -> Iterator[Tree]:
    """The examples' own. Formulas that have none are parsed."""
    parses = kind == "expression" and not any(has_tree(x, kind) for x in examples)
    for number, example in enumerate(examples, start=1):
        try:
            tree = parse_latex(example.text) if parses else _own_tree(example, kind)
            if (nodes := sum(1 for _ in tree.subtrees())) > max_nodes:
                raise InputError(
                    f"its tree has {nodes:,} nodes, but syntax.max_nodes is {max_nodes}"
                )
        except InputError as error:
            raise TreeError(f"{place_of(example, number)}: {error}") from error
        yield tree


def place_of(example: Example, number: int) -> str:
    return example.origin or f"sentence {number:,} ({example.text[:30]!r})"


def _own_tree(example: Example, kind: TreeKind) -> Tree:
    if not has_tree(example, kind):
        raise InputError(f"has no {COLUMNS[kind]}, though other rows do")
    written = example.annotations[COLUMNS[kind]]
    if kind == "expression":
        return written if isinstance(written, Tree) else read_operators(str(written))
    return plain_tree(written if isinstance(written, Tree) else Tree.parse(written))


def plain_tree(tree: Tree) -> Tree:
    """Without what treebanks and parsers differ in: a node above the root, and function tags."""

    def plain(node: Tree) -> Tree:
        return Tree(_FUNCTION_TAG.sub("", node.label), tuple(map(plain, node.branches)))

    is_wrapped = tree.label in ("TOP", "ROOT") and len(tree.branches) == 1
    return plain(tree.branches[0] if is_wrapped else tree)


def commonest_labels(trees: Iterable[Tree]) -> list[str]:
    counts = Counter(node.label for tree in trees for node in tree.subtrees())
    return sorted(label for label, _ in counts.most_common(MOST_LABELS))


@dataclasses.dataclass(frozen=True)
class TreeRows:
    """Nodes are in pre-order."""

    labels: TokenRows
    parents: TokenRows
    places: TokenRows
    brackets: TokenRows
    max_nodes: int

    @classmethod
    def of(cls, trees: Iterable[Tree], labels: Sequence[str], max_nodes: int) -> "TreeRows":
        ids = {label: number for number, label in enumerate(labels, start=FIRST_LABEL)}
        rows = [_numbered(tree, ids) for tree in trees]
        found = [TokenRows.of([row[n] for row in rows], [False] * len(rows)) for n in range(4)]
        return cls(found[0], found[1], found[2], found[3], max_nodes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Rows) -> Trees:
        """Padded to a power of two."""
        room = max(1 << int(self.labels.lengths[rows].max()).bit_length(), _FEWEST_NODES)
        return self.padded(rows, min(room - 1, self.max_nodes))

    def padded(self, rows: Rows, most: int) -> Trees:
        """For trees of up to `most` nodes. As in jraph, spare edges loop on a spare node."""
        room, counts = most + 1, self.labels.lengths[rows, None].astype(np.int32)
        labels, parents, places = (
            np.asarray(x.padded(rows, room).ids) for x in (self.labels, self.parents, self.places)
        )
        children, is_real = np.arange(1, room, dtype=np.int32), np.arange(1, room) < counts
        down, up = (np.where(is_real, x, counts) for x in (parents[:, 1:], children))
        graphs = jraph.GraphsTuple(
            nodes={"label": labels, "place": places},
            edges=None,
            senders=np.stack([down, up], axis=2).reshape(len(rows), -1),
            receivers=np.stack([up, down], axis=2).reshape(len(rows), -1),
            globals=None,
            n_node=np.concatenate([counts, room - counts], axis=1),
            n_edge=2 * np.concatenate([counts - 1, room - counts], axis=1),
        )
        return Trees(graphs, self.brackets.padded(rows, 2 * most).ids)


def _numbered(tree: Tree, ids: dict[str, int]) -> tuple[list[int], ...]:
    labels, parents, places, brackets = list[int](), list[int](), list[int](), list[int]()

    def visit(node: Tree, parent: int, place: int) -> None:
        number = len(labels)
        labels.append(ids.get(node.label, UNKNOWN))
        parents.append(parent)
        places.append(min(place, LAST_PLACE))
        brackets.append(labels[-1])
        for own, branch in enumerate(node.branches):
            visit(branch, number, own)
        brackets.extend([CLOSE] * bool(node.branches))

    visit(tree, 0, 0)
    return labels, parents, places, brackets
