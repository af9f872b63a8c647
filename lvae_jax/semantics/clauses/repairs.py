"""Brings trees from any source into the shapes that the rules expect."""

import re

from lvae_jax.semantics.clauses.editing import (
    is_punctuation,
    leaf,
    leaves,
    lower_words,
    phrase,
    wording,
)
from lvae_jax.semantics.clauses.nouns import is_time
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

_PHRASES = word_set(
    "TOP ROOT S SBAR SBARQ SINV SQ FRAG NP NML VP PP ADJP ADVP PRT PRN RRC CONJP INTJ UCP QP"
    " WHNP WHPP WHADVP WHADJP"
)
# Phrases that a parser often omits: the parent, a pattern over its children, and the new label.
_OMITTED = (
    ("S", r"(?P<run>(CC )?(NP , )*NP CC NP )VP ", "NP"),
    ("S", r"(?P<run>NP VP )(, )?CC S ", "S"),
    ("S", r"S (, )?CC (?P<run>NP VP )", "S"),
    ("S", r"(`` )?(?P<run>WH\w+ SQ )", "SBARQ"),
    ("VP", r"(MD|TO|VB\w?) (?P<run>(VP , )*VP (, )?CC VP )$", "VP"),
)


def repaired(tree: Tree) -> Tree:
    """The same words, with plain labels and without a parser's commonest slips of bracketing."""
    return phrase("TOP", *_repaired(tree))


def _repaired(node: Tree) -> list[Tree]:
    if node.is_preterminal:
        return [leaf("XX", node.words[0]) if node.label in _PHRASES else node]
    below = [x for child in node.branches for x in _repaired(child)]
    if all(map(is_punctuation, below)):
        return below
    label = re.split("[-=]", node.label)[0]  # NP-SBJ
    if label == "NP":
        below = _with_inner_noun_phrase(below)
    elif label in ("S", "VP", "PP"):
        below = _with_modifiers_attached(label, _with_omitted_phrase(label, below))
    if label == "VP" and below[-1].label == "S" and wording(*below[-2:-1]) == "in order":
        below = [*below[:-2], phrase("SBAR", *leaves(below[-2]), below[-1])]
    if label == "PP" and (infinitive := _after_in_order(below)):
        return [phrase("SBAR", below[0], *infinitive)]
    return [phrase(label if label in _PHRASES else "X", *below)]


def _with_inner_noun_phrase(below: list[Tree]) -> list[Tree]:
    """(NP the dog (SBAR who ...)) becomes (NP (NP the dog) (SBAR who ...))."""
    end = len(below) - 1 - (len(below) > 2 and below[-2].label == ",")
    flat = end > 0 and below[end - 1].label.startswith("NN") and below[0].label != "NP"
    if flat and _relative_word(below[-1]) in ("who", "whom", "whose", "which"):
        return [phrase("NP", *below[:end]), *below[end:]]
    return below


def _with_modifiers_attached(label: str, below: list[Tree]) -> list[Tree]:
    """A parser may leave what follows "noun ," beside the noun phrase instead of within it."""
    for index, (noun, comma, modifier) in enumerate(zip(below, below[1:], below[2:], strict=False)):
        if (noun.label, comma.label) != ("NP", ","):
            continue
        following = [x.label for x in below[index + 3 : index + 5]]
        in_subject = label == "S" and following == [",", "VP"] and not is_time(noun)
        word = _relative_word(modifier)
        if word in ("who", "whom", "whose") or (
            in_subject and (word in ("which", "where") or modifier.label in ("NP", "VP", "ADJP"))
        ):
            return [*below[:index], phrase("NP", noun, comma, modifier), *below[index + 3 :]]
    return below


def _with_omitted_phrase(label: str, below: list[Tree]) -> list[Tree]:
    labels = "".join(f"{x.label} " for x in below)
    for parent, pattern, omitted in _OMITTED:
        if label == parent and (match := re.match(pattern, labels)):
            start, end = (labels.count(" ", 0, position) for position in match.span("run"))
            return [*below[:start], phrase(omitted, *below[start:end]), *below[end:]]
    return below


def _relative_word(node: Tree) -> str:
    """The pronoun of "who ..." or "to whom ...", if the node is such a clause."""
    if node.label != "SBAR" or not node.branches[0].label.startswith("WH"):
        return ""
    words = lower_words(node.branches[0])
    return "whose" if "whose" in words else words[-1]


def _after_in_order(below: list[Tree]) -> list[Tree]:
    """The parts of "order to go", where a parser took "order" for an ordinary noun."""
    parts = below[1].branches if len(below) == 2 and wording(below[0]) == "in" else []
    return (
        parts if len(parts) == 2 and wording(parts[0]) == "order" and parts[1].label == "S" else []
    )
