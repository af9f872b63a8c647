"""Linguistic properties of sentences, as classes (after Conneau et al. 2018)."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from lvae_jax.data.example import Example
from lvae_jax.probes.suite.labels import Values, column
from lvae_jax.semantics.contents import STOP_WORDS, stems

LENGTH_BINS, WORDS = 6, 20

Nodes = list[tuple[int, str]]
"""The depth and the label of each node of a tree, in the order in which they open."""

_TOKEN = re.compile(r"\(\s*([^\s()]*)|\)")
_TENSES = {"VBD": "past", "VBZ": "present", "VBP": "present"}
_NUMBERS = {"NN": "singular", "NNP": "singular", "NNS": "plural", "NNPS": "plural"}


def properties(examples: Sequence[Example]) -> dict[str, Values]:
    """None stands for a sentence that does not show the property."""
    trees = [_nodes(example.annotations.get("tree")) for example in examples]

    def from_trees(read: Callable[[Nodes], str | None]) -> Values:
        return [read(nodes) if nodes else None for nodes in trees]

    def from_column(name: str) -> Values | None:
        return values if any(values := column(examples, name)) else None

    return {
        "length": _lengths(examples),
        "tree_depth": from_trees(lambda nodes: str(max(nodes)[0] + 1)),
        "top_constituents": from_trees(lambda nodes: " ".join(x for d, x in nodes if d == 1)),
        "tense": from_column("tense") or from_trees(_tense),
        "number": from_column("number") or from_trees(_subject_number),
        "word_content": word_content(examples),
    }


def _lengths(examples: Sequence[Example]) -> Values:
    lengths = np.array([len(example.text.split()) for example in examples])
    edges = np.quantile(lengths, np.arange(1, LENGTH_BINS + 1) / LENGTH_BINS, method="lower")
    return [f"up to {edges[place]}" for place in np.searchsorted(edges, lengths)]


def word_content(examples: Sequence[Example]) -> Values:
    """Which of some fairly common words a sentence has, if it has just one of them."""
    bags = [sorted(set(stems(example.text)) - STOP_WORDS) for example in examples]
    counts = Counter(word for bag in bags for word in bag).most_common()
    targets = {word for word, _ in [x for x in counts if x[1] <= len(bags) / 10][:WORDS]}
    held = ([word for word in bag if word in targets] for bag in bags)
    return [words[0] if len(words) == 1 else None for words in held]


def _nodes(tree: object) -> Nodes:
    """Empty if this is not a bracketed tree."""
    nodes, depth = [], 0
    for token in _TOKEN.finditer(tree if isinstance(tree, str) else ""):
        if token[1] is not None:
            nodes.append((depth, re.sub(r"(?<=\w)[-=].*", "", token[1])))  # NP-SBJ is an NP
        depth += -1 if token[1] is None else 1
    if nodes and nodes[0][1] in ("", "ROOT", "TOP"):
        nodes = [(level - 1, label) for level, label in nodes[1:]]
    return [] if depth else nodes


def _tense(nodes: Nodes) -> str | None:
    """Of the highest finite verb. A modal has none."""
    finite = [node for node in nodes if node[1] in (*_TENSES, "MD")]
    return _TENSES.get(min(finite, key=lambda node: node[0])[1]) if finite else None


def _subject_number(nodes: Nodes) -> str | None:
    """Of the last noun of the first base noun phrase in the clause's own noun phrase."""
    if (1, "NP") not in nodes:
        return None
    place = nodes.index((1, "NP"))
    while nodes[place + 1 : place + 2] == [(nodes[place][0] + 1, "NP")]:
        place += 1
    number = None
    for depth, label in nodes[place + 1 :]:
        if depth <= nodes[place][0]:
            break
        if depth == nodes[place][0] + 1:
            number = _NUMBERS.get(label, number)
    return number
