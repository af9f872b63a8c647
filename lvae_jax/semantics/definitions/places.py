"""Whether a phrase names a place or a time, judged by its words alone."""

import re

from lvae_jax.semantics.definitions.gloss import Word, Words, leading

_REGION = re.compile(
    r"(region|area|water|sea|ocean|coast|island|forest|wood|woodland|desert|mountain|river|lake|"
    r"stream|tropic|hemisphere|climate|plain|swamp|marshe?|field|soil|world|zone|pond|shore)s?"
)
_PERIOD = re.compile(
    r"(night|day|dusk|dawn|morning|evening|noon|spring|summer|autumn|fall|winter|season|year|"
    r"month|week|time|period|era|age|war|birth|childhood|pregnancy|[12][0-9]{3})s?|centur(y|ies)"
)
_COMPASS = re.compile(r"(north|south|east|west)\w*|central|(sub)?tropical|temperate|old|new")
_OF_A_PLACE = re.compile(r"[A-Z]\w+(an|ese|ish|i|atic|ench|eek|utch|elsh|wiss|ine)|United|World")
_OF_A_FAITH = frozenset({"christian", "jewish", "anglican", "lutheran", "presbyterian", "sunni"})
_TAXON = re.compile(r"genus|genera|\w*(family|order|class|phylum)|\w+(idae|aceae|ales|inae)")


def _is_name(word: Word) -> bool:
    return word.text[0].isupper() and not word.is_a("JJ")


def object_length(words: Words) -> int:
    """How many words a preposition and its plain noun phrase have, with any conjuncts."""
    length = 1
    for index, word in enumerate(words[1:], 1):
        follows_noun = length == index > 1
        if word.is_a("NN", "CD") or _is_name(word):
            length = index + 1
        elif not word.is_a("DT", "JJ", "CC", "HYPH", "POS", "PRP$", ",") or (
            follows_noun and word.is_a("DT", "JJ")
        ):
            break
    return length


def is_place(phrase: Words) -> bool:
    """Of a preposition with its object."""
    head = phrase[-1]
    if len(phrase) < 2 or any(_TAXON.fullmatch(word.lower) for word in phrase) or is_time(phrase):
        return False
    return _is_name(head) or bool(_REGION.fullmatch(head.lower))


def is_time(phrase: Words) -> bool:
    """Of a preposition with its object."""
    if leading("during|after|before|until|when|while", phrase):
        return True
    is_period = len(phrase) > 1 and _PERIOD.fullmatch(phrase[-1].lower)
    return bool(is_period and leading("in|at|on|by|from|throughout", phrase))


def origin_length(words: Words) -> int:
    """How many of a noun's first modifiers say where it is from, as "South American" does."""
    length = 0
    for index, word in enumerate(words[:4]):
        if _OF_A_PLACE.fullmatch(word.text) and word.lower not in _OF_A_FAITH:
            length = index + 1
        elif length and word.text[0].isupper() and words[index - 1].text == "United":
            length += 1
        elif not _COMPASS.fullmatch(word.lower) or length:
            break
    return length
