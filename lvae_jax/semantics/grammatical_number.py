"""Whether an English noun phrase is singular or plural, from its words alone."""

import functools
import re
from itertools import pairwise

from lvae_jax.semantics.morphology import lexicon_lemmas
from lvae_jax.semantics.words import normalize_punctuation, word_set

PREPOSITIONS = word_set(
    "about above across after against along among around as at before behind below beneath between"
    " by during for from in inside into like near of off on onto outside over per than through"
    " throughout to toward towards under underneath upon via with within without"
)
_AFTER_HEAD = PREPOSITIONS | word_set("that which who whom whose where when such including")
_CLAUSE_OPENERS = word_set("to how what when where whether why if")
_SINGULAR_DETERMINERS = word_set("a an one 1 each every this that another")
_PLURAL_DETERMINERS = word_set(
    "these those both many several few two three four five six seven eight nine ten"
)
_ARTICLES = word_set("a an the")
_DETERMINERS = (
    _SINGULAR_DETERMINERS | _PLURAL_DETERMINERS | word_set("the some all most its their no")
)
_PARTITIVE = re.compile(
    r"(some|most|all|half|lots|a lot|the rest|the majority|.*(?:percent|%)) of (.+)"
)
_PLURALS = _PLURAL_DETERMINERS | word_set(
    "we us they them you people police cattle bacteria algae fungi larvae criteria phenomena"
    " mitochondria teeth feet geese mice lice men women children"
)
_SINGULARS = word_set(
    "news physics mathematics economics genetics electronics diabetes measles rabies mars lens"
    " gas biogas atlas canvas pancreas texas kansas cosmos chaos asbestos"
)
_EITHER_NUMBER = word_set(
    "species series means fish sheep deer moose salmon trout bison shrimp offspring aircraft"
    " plankton data media who which what some all most any none more"
)
_ADJECTIVES_IN_ING = word_set("living nonliving flowering")


@functools.lru_cache(maxsize=4096)
def number_of(noun_phrase: str) -> str | None:
    """Either "singular" or "plural"; None if the words do not tell: "the fish", "moving parts"."""
    words = re.findall(r"'s\b|[\w%-]+|[,;/]", _normalize(noun_phrase))
    words = words[:-1] if words[-1:] == [","] else words
    if not words:
        return None
    if partitive := _PARTITIVE.fullmatch(" ".join(words)):
        return number_of(partitive[2])
    if words[0] in _CLAUSE_OPENERS and len(words) > 1:
        return "singular"
    if words[:3] == ["a", "number", "of"] or words[:2] == ["a", "few"]:
        return "plural"
    core = _up_to_head(words)
    if _is_gerund(words[0]) and len(core) > 1 and core[1] != "and":
        # "Eating plants" may be an action or a kind of plant.
        is_action = core[1] in _DETERMINERS or _number_of_core(core) == "singular"
        two_actions = any(a == "and" and _is_gerund(b) for a, b in pairwise(words))
        return "singular" if is_action and not two_actions else None
    number = _number_of_core(core)
    if number == "plural" and any(map(_is_gerund, words[len(core) : len(core) + 1])):
        return None  # "lions eating zebras" may be the lions or the event
    # "And" may join two subjects in "a cup of tea and a bun", but not in "a mix of oil and air".
    second_subject = re.search(r" and (a|an|the) ", " ".join(words[len(core) :]))
    return None if second_subject and number == "singular" else number


def takes_either_number(noun_phrase: str) -> bool:
    """Whether "is" and "are" are both right, as after "the sheep"."""
    words = _normalize(noun_phrase).split()
    return 0 < len(words) <= 2 and words[-1] in _EITHER_NUMBER and words[:-1] in ([], ["the"])


def _normalize(noun_phrase: str) -> str:
    """In lower case and without asides: "metals ( iron )" gives "metals"."""
    return re.sub(r"(?<=\w) \([^();]*\)", "", normalize_punctuation(noun_phrase).lower())


def _up_to_head(words: list[str]) -> list[str]:
    for i in range(1, len(words)):
        previous, word, following = words[i - 1], words[i], words[i + 1 : i + 2]
        if previous in _ARTICLES or previous in ("and", "or", "'s", ",", ";", "/"):
            continue
        if word in _AFTER_HEAD or (word in _ARTICLES and previous not in _DETERMINERS):
            return words[:i]
        if _is_participle(word) and previous not in _DETERMINERS and _may_be_noun(previous):
            # Otherwise it may be inside a compound: "water loving plants".
            opens_clause = any(x in _AFTER_HEAD or x in _DETERMINERS for x in following)
            if opens_clause or _number_of_noun(previous) == "plural" or _is_singular(words[0]):
                return words[:i]
    return words


def _number_of_core(core: list[str]) -> str | None:
    if "and" in core[1:-1]:
        return "plural"
    core = core[:-1] if core[1:] and core[-1] == "," else core
    if "," in core and not _is_singular(core[0]) and _number_of_noun(core[-1]) == "singular":
        return None  # a list with no "and", or just two adjectives
    # Alternatives, as in "storms / rain", settle the number only if they share it.
    if separator := next((i for i, x in enumerate(core) if x in (";", "/")), None):
        last = _number_of_noun(core[-1])
        return last if _number_of_noun(core[separator - 1]) == last else None
    number = _number_of_noun(core[-1])
    if core[-2:] == ["united", "states"] or (number is None and _is_singular(core[0])):
        return "singular"
    is_counted = core[0] in _PLURAL_DETERMINERS or (core[0].isdigit() and len(core) > 1)
    return "plural" if number is None and is_counted else number


def _number_of_noun(word: str) -> str | None:
    noun = word.rpartition("-")[2]
    if noun in _EITHER_NUMBER:
        return None
    if noun in _PLURALS:
        return "plural"
    if noun in _SINGULARS or noun.endswith("ss"):
        return "singular"
    if lemmas := lexicon_lemmas(noun, "NN"):
        inflected = noun not in lemmas or (noun.endswith("s") and not noun.endswith(("us", "is")))
    else:
        inflected = noun.endswith("s") and not noun.endswith(("us", "is"))
    return "plural" if inflected else "singular"


def _is_singular(determiner: str) -> bool:
    return determiner in _SINGULAR_DETERMINERS


def _may_be_noun(word: str) -> bool:
    is_modifier = lexicon_lemmas(word, "JJ") or lexicon_lemmas(word, "RB")
    return bool(lexicon_lemmas(word, "NN")) or not is_modifier


def _is_participle(word: str) -> bool:
    lemmas = lexicon_lemmas(word, "VB")
    return bool(lemmas) and (word == "found" or (word not in lemmas and not word.endswith("s")))


def _is_gerund(word: str) -> bool:
    return word.endswith("ing") and word not in _ADJECTIVES_IN_ING and _is_participle(word)
