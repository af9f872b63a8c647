"""Reading and rewriting parts of trees, and turning the result back into text.

A path is the child's index at each step from the root.
"""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import join_words, normalize_punctuation

Path = tuple[int, ...]

QUESTIONS = frozenset({"SQ", "SBARQ"})
QUOTES = frozenset({"``", "''"})
_PAUSES = frozenset({",", ":"})
_PUNCTUATION = _PAUSES | QUOTES | {".", "-LRB-", "-RRB-", "HYPH", "NFP", "LS"}

_NATIONALITY = re.compile(
    r".*(ian|ican|pean|ese|i)|English|British|Irish|Scottish|Spanish|Swedish|Danish|Polish|Turkish"
    r"|Jewish|French|Dutch|German|Greek|Swiss|Roman|Korean|Cuban|Afghan|Arab|Arabic|Muslim|Islamic"
)
_CLOSERS = {"``": "''", "-LRB-": "-RRB-"}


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
    return [normalize_punctuation(word).lower() for word in found]


def lower_text(*trees: Tree) -> str:
    """The words in lower case, for looking up."""
    return " ".join(lower_words(*trees))


def is_punctuation(tree: Tree) -> bool:
    return tree.label in _PUNCTUATION


def content_children(tree: Tree) -> list[Tree]:
    """The children other than punctuation."""
    return [child for child in tree.branches if not is_punctuation(child)]


def child_labels(tree: Tree) -> str:
    """The labels of `content`, as in "NP VP"."""
    return " ".join(child.label for child in content_children(tree))


def children_with_paths(tree: Tree, path: Path = ()) -> list[tuple[Path, Tree]]:
    """The children other than punctuation, with their paths if `tree` lies at `path`."""
    return [((*path, i), x) for i, x in enumerate(tree.branches) if not is_punctuation(x)]


def subtree_at(tree: Tree, path: Path) -> Tree:
    for index in path:
        tree = tree.branches[index]
    return tree


def replace_subtree(tree: Tree, path: Path, *nodes: Tree) -> Tree:
    """The tree with `nodes` in the place of the one at `path`."""
    below = tree.branches
    index, rest = path[0], path[1:]
    below[index : index + 1] = [replace_subtree(below[index], rest, *nodes)] if rest else nodes
    return phrase(tree.label, *below)


def insert_after(tree: Tree, path: Path, node: Tree) -> Tree:
    return replace_subtree(tree, path, subtree_at(tree, path), node)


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


def remove_phrase(tree: Tree, path: Path) -> Tree:
    """The tree less a phrase and the commas, dashes or brackets that set it off."""
    extent = _extent(tree, path)
    before, after = _marks_around(tree, extent)
    bracketed = (before, after) == ("-LRB-", "-RRB-")
    opens = bracketed or before in _PAUSES
    closes = bracketed or (after in _PAUSES and before in (after, "", "CC"))
    return without_words(tree, range(extent.start - opens, extent.stop + closes))


def strip_punctuation(tree: Tree) -> Tree:
    """The tree less the stops and commas at its ends, where quotes and brackets may stay."""
    numbered = list(enumerate(leaves(tree)))
    ends = [
        position
        for side in (numbered, numbered[::-1])
        for position, node in itertools.takewhile(lambda x: is_punctuation(x[1]), side)
        if node.label not in QUOTES | {"-LRB-", "-RRB-"}
    ]
    return without_words(tree, ends)


@dataclasses.dataclass(frozen=True)
class SurfaceStyle:
    """The capitals and the final stop of the input, which its parts get too."""

    capital: bool
    all_capitals: bool
    stop: str

    @classmethod
    def of(cls, tree: Tree) -> "SurfaceStyle":
        text = "".join(tree.words)
        first = next((character for character in text if character.isalpha()), "")
        ending = itertools.takewhile(is_punctuation, reversed(leaves(tree)))
        stops = lower_text(*(node for node in ending if node.label == "."))
        stop = "?" if "?" in stops else "." if stops else ""
        return cls(first.isupper() or (text[:1].isdigit() and bool(stop)), text.isupper(), stop)

    def text(self, tree: Tree) -> str:
        words = [str(node.children[0]) for node in _drop_stray_punctuation(leaves(tree))]
        if self.stop:
            asks = any(node.label in QUESTIONS for node in (tree, *content_children(tree)[-1:]))
            words += ["?"] if asks else [] if "".join(words[-1:]).endswith(".") else ["."]
        first = next((i for i, word in enumerate(words) if word[0].isalnum()), None)
        if self.capital and first is not None and words[first][1:] == words[first][1:].lower():
            words[first] = words[first][0].upper() + words[first][1:]
        text = join_words(words)
        return text.upper() if self.all_capitals else text


def uncapitalise(tree: Tree) -> Tree:
    """The tree less the capital that its first word has only for being first."""
    if tree.is_preterminal:
        word = str(tree.children[0])
        proper = tree.label.startswith("NNP") or word == "I" or word[1:] != word[1:].lower()
        if proper or (tree.label == "JJ" and _NATIONALITY.fullmatch(word)):
            return tree
        return leaf(tree.label, word.lower())
    below = tree.branches
    for index, child in enumerate(below):
        if not is_punctuation(child):
            below[index] = uncapitalise(child)
            break
    return phrase(tree.label, *below)


def _drop_stray_punctuation(words: list[Tree]) -> list[Tree]:
    """Drops doubled commas, and quotes and brackets that are unpaired or enclose everything."""
    strays, opened = set(), list[int]()
    for index, node in enumerate(words):
        if node.label in _CLOSERS:
            opened.append(index)
        elif node.label in _CLOSERS.values():
            if not opened or _CLOSERS[words[opened[-1]].label] != node.label:
                strays.add(index)
            elif (start := opened.pop()) == index - 1 or (start, index) == (0, len(words) - 1):
                strays |= {start, index}
    kept = [node for index, node in enumerate(words) if index not in strays.union(opened)]
    return [
        node
        for node, following in itertools.zip_longest(kept, kept[1:])
        if node.label != "," or (following and following.label not in (",", ":", "-RRB-"))
    ]
