"""Brings trees from any source into the shapes that the rules expect."""

import re

from lvae_jax.semantics.clauses.editing import is_punctuation, leaf, phrase
from lvae_jax.semantics.clauses.rewrite import vocabulary
from lvae_jax.semantics.trees import Tree

_PHRASES = vocabulary(
    "TOP ROOT S SBAR SBARQ SINV SQ FRAG NP NML VP PP ADJP ADVP PRT PRN RRC CONJP INTJ UCP QP"
    " WHNP WHPP WHADVP WHADJP"
)


def repaired(tree: Tree) -> Tree:
    """The same words, with each in a preterminal and no phrase that is only punctuation."""
    return phrase("TOP", *_repaired(tree))


def _repaired(node: Tree) -> list[Tree]:
    if node.is_preterminal:
        return [leaf("XX", node.words[0]) if node.label in _PHRASES else node]
    below = [x for child in node.branches for x in _repaired(child)]
    if all(map(is_punctuation, below)):
        return below
    label = re.split("[-=]", node.label)[0]  # NP-SBJ
    return [phrase(label if label in _PHRASES else "X", *below)]
