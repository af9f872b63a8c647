"""One name for a concept, whether it comes from a word or from a graph's node.

The name ignores the word's tag, since the parser may tag a word differently in each sentence.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from lvae_jax.semantics.morphology import lemma, listed_lemmas
from lvae_jax.semantics.words import plain_marks

_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a an the this that these those some any all each both such other another else 's
        be am is are was were been being do does did will would can could may might must should
        and or but if then when while as because so than also too not n't no there
        of in on at to from by for with into onto through over during between within via near
        it its itself they them their he him his she her we our you your one who which what where
        something someone anything thing things kind kinds type types example examples
        usually often sometimes always generally mostly only very""",
    )
)
_SENSE = re.compile(r"(?:-[a-z]+)?-\d\d$")  # with the particle of `take-in-01`
_DERIVATION = re.compile(r"(?<=.{3})(?:ation|ate|ion|ment|ness|ance|ence|ity|al|ly|e)$")


def concepts_of(words: Iterable[str]) -> frozenset[str]:
    """Of the content words, which must be in lower case."""
    return frozenset(filter(None, map(concept_of, words)))


@lru_cache(maxsize=65536)
def concept_of(word: str) -> str:
    """Alike for "moves", "movement" and `move-01`. Empty for a function word or punctuation."""
    if plain_marks(word) in _FUNCTION_WORDS or not any(map(str.isalnum, word)):
        return ""
    base = _shortest_lemma(_shortest_lemma(_SENSE.sub("", word) or word))
    return _DERIVATION.sub("", _DERIVATION.sub("", base))


def _shortest_lemma(word: str) -> str:
    listed = [base for tag in ("NN", "VB", "JJ") for base in listed_lemmas(word, tag)]
    return min(listed, key=len) if listed else lemma(word, "NNS")
