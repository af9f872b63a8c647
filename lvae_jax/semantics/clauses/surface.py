"""From a rewritten tree to text, with the capitals and the final stop of the input."""

import dataclasses
import itertools
import re

from lvae_jax.semantics.clauses.editing import (
    QUESTIONS,
    content,
    is_punctuation,
    leaf,
    leaves,
    phrase,
    wording,
)
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import join_words

_OF_A_PEOPLE = re.compile(
    r".*(ian|ican|pean|ese|i)|English|British|Irish|Scottish|Spanish|Swedish|Danish|Polish|Turkish"
    r"|Jewish|French|Dutch|German|Greek|Swiss|Roman|Korean|Cuban|Afghan|Arab|Arabic|Muslim|Islamic"
)
_CLOSERS = {"``": "''", "-LRB-": "-RRB-"}


@dataclasses.dataclass(frozen=True)
class Style:
    capital: bool
    all_capitals: bool
    stop: str

    @classmethod
    def of(cls, tree: Tree) -> "Style":
        text = "".join(tree.words)
        first = next((character for character in text if character.isalpha()), "")
        ending = itertools.takewhile(is_punctuation, reversed(leaves(tree)))
        stops = wording(*(node for node in ending if node.label == "."))
        stop = "?" if "?" in stops else "." if stops else ""
        return cls(first.isupper() or (text[:1].isdigit() and bool(stop)), text.isupper(), stop)

    def text(self, tree: Tree) -> str:
        words = [str(node.children[0]) for node in _without_strays(leaves(tree))]
        if self.stop:
            asks = any(node.label in QUESTIONS for node in (tree, *content(tree)[-1:]))
            words += ["?"] if asks else [] if "".join(words[-1:]).endswith(".") else ["."]
        first = next((i for i, word in enumerate(words) if word[0].isalnum()), None)
        if self.capital and first is not None and words[first][1:] == words[first][1:].lower():
            words[first] = words[first][0].upper() + words[first][1:]
        text = join_words(words)
        return text.upper() if self.all_capitals else text


def uncapitalised(tree: Tree) -> Tree:
    """The tree less the capital that its first word has only for being first."""
    if tree.is_preterminal:
        word = str(tree.children[0])
        proper = tree.label.startswith("NNP") or word == "I" or word[1:] != word[1:].lower()
        if proper or (tree.label == "JJ" and _OF_A_PEOPLE.fullmatch(word)):
            return tree
        return leaf(tree.label, word.lower())
    below = tree.branches
    for index, child in enumerate(below):
        if not is_punctuation(child):
            below[index] = uncapitalised(child)
            break
    return phrase(tree.label, *below)


def _without_strays(words: list[Tree]) -> list[Tree]:
    """Less doubled commas, and quotes and brackets that lost their partners or enclose it all."""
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
