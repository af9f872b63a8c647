"""A noun's gloss: a determiner, qualities, the supertype, and then the differentiae."""

from lvae_jax.semantics.definitions.differentiae import DEGREE, differentiae
from lvae_jax.semantics.definitions.gloss import Labelled, Word, Words, leading, unit_length
from lvae_jax.semantics.definitions.places import origin_length

_MANY = "several|various|numerous|many|two|three|four|five|certain"
_GROUP = "an? ([a-z]+ )?(number|variety|group|class|family|pair|series) of"
_DETERMINER = (
    rf"(any|one|either|each|some|all) (one )?of( the)?( ({_MANY}|{_GROUP}))?"
    r"|any|some|several|various|certain"
)
_EMPTY_HEAD = "((kind|type|sort|form|breed)s?|variety|species) of|(terms?|names?|slang) for"
_NOT_ESSENTIAL = (
    "well ?- ?known|famous|noted|popular|common|rare|important|familiar|former|obsolete|notable|"
    "influential|prominent|beautiful|handsome|attractive|valuable|celebrated|notorious|showy"
)
_PRONOUNS = frozenset({"someone", "somebody", "something", "anything", "anyone", "one", "those"})


def noun_gloss(words: Words) -> Labelled:
    if determiner := accessory_determiner(words):
        yield words[:determiner], "accessory-determiner"
    words = _without_article(words[determiner:])
    head = head_position(words)
    if head is not None and _is_empty_head(words[head:]):
        yield from _qualities(words[:head])
        yield words[head : head + 2], "accessory-determiner"
        words = _without_article(words[head + 2 :])
        head = head_position(words)
    if head is None:
        yield from differentiae(words)
        return
    start = head
    while start > 1 and words[start - 1].text == "-":
        start -= 2
    yield from _qualities(words[:start])
    yield words[start : head + 1], "supertype"
    rest = words[head + 1 :]
    while alternative := _alternative_supertype(rest):
        conjunct = rest[1 + leading("a|an|the", rest[1:]) : alternative + 1]
        yield from _qualities(conjunct[:-1])
        yield conjunct[-1:], "supertype"
        rest = rest[alternative + 1 :]
    yield from differentiae(rest)


def accessory_determiner(words: Words) -> int:
    length = leading(_DETERMINER, words)
    return length if length < len(words) else 0


def _without_article(words: Words) -> Words:
    return words[leading("a|an|the", words) :]


def _is_empty_head(words: Words) -> bool:
    """Whether the noun only leads to the supertype, as in "a breed of dog"."""
    return (
        bool(leading(_EMPTY_HEAD, words)) and head_position(_without_article(words[2:])) is not None
    )


def head_position(words: Words) -> int | None:
    """The last noun of the opening noun phrase. Labels are not trusted, only parts of speech."""
    if (
        words
        and words[0].lower in _PRONOUNS
        and not (len(words) > 1 and words[1].is_a("NN", "HYPH"))
    ):
        return 0
    head, index = None, 0
    while index < len(words):
        index += unit_length(words, index) - 1
        word, after = words[index], words[index + 1 : index + 4]
        is_compound = index > 1 and words[index - 1].text == "-"
        if word.is_a("NN"):
            head = index
        elif (
            not is_compound
            and _ends_the_phrase(word, after, follows_a_noun=head is not None)
            and (head is None or not _is_a_modifier(words[head], word, after))
        ):
            break
        index += 1
    if head is None and 0 < index <= len(words) and words[index - 1].is_a("JJ", "VB"):
        return index - 1  # "an annual of ...": the tagger missed the noun
    return head


def _ends_the_phrase(word: Word, after: Words, *, follows_a_noun: bool) -> bool:
    if word.is_a("IN", "W", "TO", "DT", "MD", "VBZ", "VBP") or word.tag == "PRP":
        return follows_a_noun or not (word.lower == "to" and after and after[0].is_a("JJ"))
    if not follows_a_noun or word.is_a("POS", "HYPH"):
        return False
    return not (word.is_a("JJ", "CD") and after and after[0].is_a("NN", "JJ"))


def _is_a_modifier(noun: Word, word: Word, after: Words) -> bool:
    """Whether a noun is only a premodifier, as in "United States wading bird"."""
    return noun.is_a("NNP") and word.is_a("CC", "VBG") and bool(after) and after[0].is_a("NN", "JJ")


def _alternative_supertype(rest: Words) -> int:
    """Where the head of a conjunct lies, as in "or layer"; 0 if no conjunct comes next."""
    if len(rest) < 2 or not rest[0].is_a("CC"):
        return 0
    start = 1 + leading("a|an|the", rest[1:])
    head = head_position(rest[start : start + 6])
    return start + head if head is not None and rest[start + head].is_a("NN") else 0


def _qualities(words: Words) -> Labelled:
    """The modifiers before the supertype, one span to each."""
    is_optional = False
    while words:
        length, role = unit_length(words), "differentia-quality"
        if words[0].is_punctuation or words[0].is_a("CC", "TO"):
            words = words[1:]
            continue
        if origin := origin_length(words):
            length, role = max(origin, length), "origin-location"
        elif length == 1 and len(words) > 1 and words[0].is_a("RB"):
            is_degree = leading(f"{DEGREE}|often|sometimes", words)
            role = "quality-modifier" if is_degree else role
        elif is_optional or leading(_NOT_ESSENTIAL, words):
            role = "accessory-quality"
        is_optional = bool(leading("usually|often|sometimes|typically", words))
        length += leading("'s?", words[length:])
        yield words[:length], role
        words = words[length:]
