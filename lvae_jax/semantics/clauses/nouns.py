"""What a noun phrase is: its head, its number and its kind, and how to mention it again."""

import re

from lvae_jax.semantics.clauses.editing import (
    content,
    leaf,
    leaves,
    lower_words,
    phrase,
    shape,
    trimmed,
    wording,
)
from lvae_jax.semantics.morphology import lemma
from lvae_jax.semantics.trees import Tree
from lvae_jax.semantics.words import word_set

DAYS = word_set("monday tuesday wednesday thursday friday saturday sunday day date weekend")
_MONTHS = word_set(
    "january february march april may june july august september october november december"
    " jan. feb. aug. sept. oct. nov. dec."
)
_TIMES = word_set(
    "spring summer autumn fall winter season morning afternoon evening night noon midnight dawn"
    " dusk sunrise sunset today tonight yesterday tomorrow moment minute hour week month year"
    " decade century era period past future o'clock am pm a.m. p.m. breakfast lunch dinner"
).union(DAYS, _MONTHS)
_PLACES = word_set(
    "airport area bank bar beach bedroom bridge building cafe campus cave church city classroom"
    " coast country desert factory farm field forest garage garden hall harbour hill hive home"
    " hospital hotel house island kitchen lab laboratory lake library market meadow mountain museum"
    " ocean office park pond region restaurant river road room school sea shop shore sky station"
    " store street town university valley village wood yard zoo"
)
_QUANTIFIERS = word_set(
    "every each all any no none neither few most only everyone everybody everything anyone anybody"
    " anything nobody nothing noone whatever whoever"
)
_AMOUNTS = word_set("many several few much lots dozens hundreds thousands millions")
_PLURAL_WORDS = word_set("we us they them you these those both many several few all people")
_VOWEL_SOUND = re.compile(r"(?!uni|u\.|u[sk]\b|us[eu]|eu|one)[aeiou]|hour|honest|honou?r")
_MODIFIERS = frozenset({"SBAR", "VP", "RRC", "PRN", ",", ":", "-LRB-"})


def nucleus(noun_phrase: Tree) -> Tree:
    """The innermost phrase that holds the head: "the cat" of "the cat on the mat"."""
    while (below := content(noun_phrase)) and below[0].label == "NP":
        if shape(below[0]).endswith("POS"):
            break
        noun_phrase = below[0]
    return noun_phrase


def head(noun_phrase: Tree) -> Tree:
    words = leaves(nucleus(noun_phrase)) or [leaf("NN", "-")]
    direct = [x for x in nucleus(noun_phrase).branches if x.label.startswith("NN")]
    return (direct or words)[-1]


def head_lemma(noun_phrase: Tree) -> str:
    noun = head(noun_phrase)
    return lemma(wording(noun), noun.label)


def is_plural(noun_phrase: Tree) -> bool:
    for node in (noun_phrase, nucleus(noun_phrase)):
        if any(x.label == "CC" and wording(x) == "and" for x in node.branches):
            return True
    noun = head(noun_phrase)
    if noun.label == "CD":
        return wording(noun) not in ("one", "1") and not is_time(noun_phrase)
    return noun.label in ("NNS", "NNPS") or wording(noun) in _PLURAL_WORDS


def is_name(noun_phrase: Tree) -> bool:
    tags = {node.label for node in leaves(noun_phrase)} - {"HYPH", "``", "''"}
    return bool(tags) and tags <= {"NNP", "NNPS"}


def is_time(noun_phrase: Tree) -> bool:
    noun = head_lemma(noun_phrase)
    return noun in _TIMES or bool(re.fullmatch(r"(1\d|20)\d\ds?|\d\d?:\d\d", noun))


def is_place(noun_phrase: Tree) -> bool:
    return head_lemma(noun_phrase) in _PLACES


def is_quantified(noun_phrase: Tree) -> bool:
    words = lower_words(nucleus(noun_phrase))
    return words[:2] != ["a", "few"] and not _QUANTIFIERS.isdisjoint(words)


def is_definite(noun_phrase: Tree) -> bool:
    words = leaves(nucleus(noun_phrase))
    return head(noun_phrase).label in ("NNP", "NNPS", "PRP") or any(
        x.label in ("PRP$", "POS") or wording(x) in ("the", "this", "that", "these", "those")
        for x in words
    )


def is_bare(noun_phrase: Tree) -> bool:
    """Whether it has no determiner or number, as in "cold water" and "bees"."""
    words = leaves(nucleus(noun_phrase))
    return not is_definite(noun_phrase) and not any(
        x.label in ("DT", "PDT", "CD", "$") or wording(x) in _AMOUNTS for x in words
    )


def with_determiner(noun_phrase: Tree, word: str) -> Tree:
    """The phrase with `word` for its article, or before it if it has none."""
    first, *rest = noun_phrase.branches or [noun_phrase]
    if nucleus(noun_phrase) is not noun_phrase and first.label == "NP":
        return phrase("NP", with_determiner(first, word), *rest)
    kept = rest if wording(first) in ("a", "an", "some", "the", "this") and rest else [first, *rest]
    if word == "a" and _VOWEL_SOUND.match(wording(*kept)):
        word = "an"
    return phrase("NP", leaf("DT", word), *kept)


def mention(noun_phrase: Tree, *, restricted: bool = False) -> Tree:
    """How a second sentence refers back: "a bee, which hums" becomes "this bee".

    "Bees" and "the bee" are repeated as they are, unless a modifier has `restricted` them.
    """
    short = trimmed(_without_modifiers(noun_phrase))
    words = lower_words(short)
    indefinite = words[:1] in (["a"], ["an"], ["some"]) and words[1:2] not in (["of"], [])
    counted = head(short).label == "NNS" and leaves(short)[0].label == "CD"
    if words[1:2] in (["few"], ["lot"], ["couple"]) or "POS" in nucleus(short).tags:
        return short
    common = is_bare(short) or (words[:1] == ["the"] and head(short).label in ("NN", "NNS"))
    if indefinite or counted or (restricted and common):
        return with_determiner(short, "these" if is_plural(short) else "this")
    return short


def _without_modifiers(node: Tree) -> Tree:
    """Less the clauses and asides that get sentences of their own."""
    below = node.branches
    if node.label not in ("NP", "PP") or not below or any(x.label == "CC" for x in below):
        return node
    if below[0].label == "NP":
        below = below[: next((i for i, x in enumerate(below) if x.label in _MODIFIERS), None)]
    return phrase(node.label, *map(_without_modifiers, below))
