"""Reading and rewriting parts of trees. A path is the child's index at each step from the root."""

import itertools
from collections.abc import Collection, Iterable, Iterator

from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import plain_marks

Path = tuple[int, ...]

QUESTIONS = frozenset({"SQ", "SBARQ"})
QUOTES = frozenset({"``", "''"})
_PAUSES = frozenset({",", ":"})
_PUNCTUATION = _PAUSES | QUOTES | {".", "-LRB-", "-RRB-", "HYPH", "NFP", "LS"}


def leaf(tag: str, word: str) -> Tree:
    return Tree(tag, (word,))


def phrase(label: str, *children: Tree) -> Tree:
    return Tree(label, children)


def leaves(tree: Tree) -> list[Tree]:
    if tree.is_preterminal:
        return [tree]
    return [found for child in tree.branches for found in leaves(child)]


def lower_words(*trees: Tree) -> list[str]:
    found = (str(node.children[0]) for tree in trees for node in leaves(tree))
    return [plain_marks(word).lower() for word in found]


def wording(*trees: Tree) -> str:
    """The words in lower case, for looking up."""
    return " ".join(lower_words(*trees))


def is_punctuation(tree: Tree) -> bool:
    return tree.label in _PUNCTUATION


def content(tree: Tree) -> list[Tree]:
    """The children other than punctuation."""
    return [child for child in tree.branches if not is_punctuation(child)]


def shape(tree: Tree) -> str:
    """The labels of `content`, as in "NP VP"."""
    return " ".join(child.label for child in content(tree))


def children(tree: Tree, path: Path = ()) -> list[tuple[Path, Tree]]:
    """The children other than punctuation, with their paths if `tree` lies at `path`."""
    return [((*path, i), x) for i, x in enumerate(tree.branches) if not is_punctuation(x)]


def at(tree: Tree, path: Path) -> Tree:
    for index in path:
        tree = tree.branches[index]
    return tree


def replace(tree: Tree, path: Path, *nodes: Tree) -> Tree:
    """The tree with `nodes` in the place of the one at `path`."""
    below = tree.branches
    index, rest = path[0], path[1:]
    below[index : index + 1] = [replace(below[index], rest, *nodes)] if rest else nodes
    return phrase(tree.label, *below)


def insert_after(tree: Tree, path: Path, node: Tree) -> Tree:
    return replace(tree, path, at(tree, path), node)


def without_words(tree: Tree, positions: Collection[int]) -> Tree:
    """The tree less the words at these positions, and less every phrase that is left empty."""
    counter = itertools.count()

    def kept(nodes: Iterable[Tree]) -> Iterator[Tree]:
        for node in nodes:
            if node.is_preterminal:
                if next(counter) not in positions:
                    yield node
            elif below := tuple(kept(node.branches)):
                yield Tree(node.label, below)

    return next(kept([tree]), phrase(tree.label))


def _extent(tree: Tree, path: Path) -> range:
    start = 0
    for index in path:
        start += sum(len(leaves(child)) for child in tree.branches[:index])
        tree = tree.branches[index]
    return range(start, start + len(leaves(tree)))


def _marks_around(tree: Tree, extent: range) -> tuple[str, str]:
    tags = ["", *(node.label for node in leaves(tree)), ""]
    return tags[extent.start], tags[extent.stop + 1]


def is_set_off(tree: Tree, path: Path) -> bool:
    """Whether a comma, dash or bracket comes just before the phrase."""
    before = [node.label for node in leaves(tree)[: _extent(tree, path).start]]
    return next((x for x in reversed(before) if x not in QUOTES), "") in _PAUSES | {"-LRB-"}


def cut(tree: Tree, path: Path) -> Tree:
    """The tree less a phrase and the commas, dashes or brackets that set it off."""
    extent = _extent(tree, path)
    before, after = _marks_around(tree, extent)
    bracketed = (before, after) == ("-LRB-", "-RRB-")
    opens = bracketed or before in _PAUSES
    closes = bracketed or (after in _PAUSES and before in (after, "", "CC"))
    return without_words(tree, range(extent.start - opens, extent.stop + closes))


def trimmed(tree: Tree) -> Tree:
    """The tree less the stops and commas at its ends, where quotes and brackets may stay."""
    numbered = list(enumerate(leaves(tree)))
    ends = [
        position
        for side in (numbered, numbered[::-1])
        for position, node in itertools.takewhile(lambda x: is_punctuation(x[1]), side)
        if node.label not in QUOTES | {"-LRB-", "-RRB-"}
    ]
    return without_words(tree, ends)
