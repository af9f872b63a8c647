"""Definition roles (Silva et al. 2016): what each part of a dictionary gloss is for.

The rules read the gloss's tree alone, and consult no dictionary's links. Those here find the
supertype of a noun or a verb. Those for the phrases after it are in `differentiae.py`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from lvae_jax.base.errors import InputError, unknown
from lvae_jax.semantics.differentiae import (
    DEGREE,
    GlossWord,
    GlossWords,
    LabelledRuns,
    gives_purpose_or_origin,
    gloss_words,
    label_differentiae,
    match_length,
    origin_length,
    split_statements,
    unit_length,
    without_brackets,
)
from lvae_jax.semantics.morphology import in_lexicon
from lvae_jax.semantics.roles import TaggedWords
from lvae_jax.semantics.trees import Tree

ROLES = (
    "supertype",
    "differentia-quality",
    "differentia-event",
    "event-time",
    "event-location",
    "origin-location",
    "quality-modifier",
    "purpose",
    "associated-fact",
    "accessory-determiner",
    "accessory-quality",
)
"""With `-particle` after it, each also names the detached piece of a phrasal verb."""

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

_PARTICLES = "up|down|out|off|away|back|apart|together|over|around|forth"

# In a gloss these seldom follow a singular noun that has no article.
_AFTER_A_VERB = "an?|the|to|or|with|in|into|by|on|as|under|more|,"


@dataclasses.dataclass(frozen=True)
class Definition(TaggedWords):
    """A dictionary gloss with a definition role for each word, such as `supertype`.

    Args:
        words: The words of the gloss.
        tags: For each word, `B-` or `I-` and its role, or `O`.

    Example:
        ```python
        [gloss] = lvae.annotate("definition", "a flat boat for fishing")
        print([(span.role, gloss.text(span)) for span in gloss.spans])
        ```
    """

    words: tuple[str, ...]
    tags: tuple[str, ...]

    def __post_init__(self) -> None:
        for field in ("words", "tags"):
            values = getattr(self, field)
            if not isinstance(values, list | tuple) or not all(isinstance(x, str) for x in values):
                raise InputError(f"a definition's {field} must be a list of strings")
            object.__setattr__(self, field, tuple(values))
        if len(self.tags) != len(self.words):
            raise InputError(f"a definition has {len(self.tags)} tags for {len(self.words)} words")
        for tag in self.tags:
            if tag != "O" and not tag.startswith(("B-", "I-")):
                raise InputError(f"definition tag {tag!r}: must be O, or begin with B- or I-")
            if tag != "O" and tag[2:].removesuffix("-particle") not in ROLES:
                raise unknown("definition role", tag[2:], ROLES)

    @classmethod
    def from_json(cls, value: Any, words: Sequence[str]) -> "Definition":
        """Reads what `to_json` wrote.

        Args:
            value: The list of tags.
            words: The words of the gloss, which the JSON leaves out.

        Returns:
            The definition.

        Example:
            ```python
            gloss = lvae.semantics.Definition.from_json(["O", "B-supertype"], ["a", "boat"])
            ```
        """
        return cls(tuple(words), value)

    def to_json(self) -> list[str]:
        """Writes the definition as a JSON value.

        Returns:
            The list of tags, without the words.

        Example:
            ```python
            json.dumps({"words": gloss.words, "definition": gloss.to_json()})
            ```
        """
        return list(self.tags)


def definition_of(tree: Tree) -> Definition:
    """Labels any tree. The gloss of an adjective or an adverb has no supertype."""
    words = gloss_words(tree)
    tags = ["O"] * len(words)
    for run, role in _label_gloss(words):
        previous = None
        for word in run:  # brackets may have cut the run in two
            tags[word.position] = ("I-" if previous == word.position - 1 else "B-") + role
            previous = word.position
    return Definition(tuple(word.text for word in words), tuple(tags))


def _label_gloss(words: GlossWords) -> LabelledRuns:
    outside, asides = without_brackets(words)
    for aside in asides:
        yield aside, "associated-fact"
    parts = split_statements(outside)
    if not parts:
        return
    opens_alike, label = _rules_for(parts[0])
    yield from label(parts[0])
    for part in parts[1:]:
        if opens_alike(part):
            yield from label(part)
        elif gives_purpose_or_origin(part):
            yield from label_differentiae(part)
        else:
            yield part, "associated-fact"


def _rules_for(
    words: GlossWords,
) -> tuple[Callable[[GlossWords], bool], Callable[[GlossWords], LabelledRuns]]:
    """A test for another definition of the same word class, and the rule that labels either."""
    if is_verb_gloss(words):
        return is_verb_gloss, label_verb_gloss
    return (
        (_is_modifier, _label_modifier_gloss)
        if _is_modifier(words)
        else (_is_noun_phrase, label_noun_gloss)
    )


def _is_modifier(words: GlossWords) -> bool:
    """Whether it opens as "of or relating to", "having" or "quick to" do, with no noun phrase."""
    first = words[0]
    if first.is_a("IN", "TO") or match_length("not|having|lacking|being|relating|capable", words):
        return True
    if first.is_a("DT", "CD") or accessory_determiner(words):
        return False
    if first.is_a("VBG", "VBN", "VBD") and first.opens_verb_phrase:
        return True
    head = head_position(words)
    return head is None or not words[head].is_a("NN")


def _is_noun_phrase(words: GlossWords) -> bool:
    """Whether a later statement defines the noun anew, and is no sentence about it."""
    head = head_position(words[1:])
    if not match_length("a|an|any", words) or head is None:
        return False
    return not any(word.is_a("VBZ", "VBP", "VBD", "MD") for word in words[head + 2 : head + 3])


def _label_modifier_gloss(words: GlossWords) -> LabelledRuns:
    if match_length(r"of or (\w+ing|related) to", words):
        yield words, "differentia-quality"
    else:
        yield from label_differentiae(words)


def label_noun_gloss(words: GlossWords) -> LabelledRuns:
    """A noun's gloss is a determiner, qualities, the supertype and then the differentiae."""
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
        yield from label_differentiae(words)
        return
    start = head
    while start > 1 and words[start - 1].text == "-":
        start -= 2
    yield from _qualities(words[:start])
    yield words[start : head + 1], "supertype"
    rest = words[head + 1 :]
    while alternative := _alternative_supertype(rest):
        conjunct = rest[1 + match_length("a|an|the", rest[1:]) : alternative + 1]
        yield from _qualities(conjunct[:-1])
        yield conjunct[-1:], "supertype"
        rest = rest[alternative + 1 :]
    yield from label_differentiae(rest)


def accessory_determiner(words: GlossWords) -> int:
    """How many opening words form a determiner such as "any of several"."""
    length = match_length(_DETERMINER, words)
    return length if length < len(words) else 0


def _without_article(words: GlossWords) -> GlossWords:
    return words[match_length("a|an|the", words) :]


def _is_empty_head(words: GlossWords) -> bool:
    """Whether the noun only leads to the supertype, as in "a breed of dog"."""
    return (
        bool(match_length(_EMPTY_HEAD, words))
        and head_position(_without_article(words[2:])) is not None
    )


def head_position(words: GlossWords) -> int | None:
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


def _ends_the_phrase(word: GlossWord, after: GlossWords, *, follows_a_noun: bool) -> bool:
    if word.is_a("IN", "W", "TO", "DT", "MD", "VBZ", "VBP") or word.tag == "PRP":
        return follows_a_noun or not (word.lower == "to" and after and after[0].is_a("JJ"))
    if not follows_a_noun or word.is_a("POS", "HYPH"):
        return False
    return not (word.is_a("JJ", "CD") and after and after[0].is_a("NN", "JJ"))


def _is_a_modifier(noun: GlossWord, word: GlossWord, after: GlossWords) -> bool:
    """Whether a noun is only a premodifier, as in "United States wading bird"."""
    return noun.is_a("NNP") and word.is_a("CC", "VBG") and bool(after) and after[0].is_a("NN", "JJ")


def _alternative_supertype(rest: GlossWords) -> int:
    """Where the head of a conjunct lies, as in "or layer"; 0 if no conjunct comes next."""
    if len(rest) < 2 or not rest[0].is_a("CC"):
        return 0
    start = 1 + match_length("a|an|the", rest[1:])
    head = head_position(rest[start : start + 6])
    return start + head if head is not None and rest[start + head].is_a("NN") else 0


def _qualities(words: GlossWords) -> LabelledRuns:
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
            is_degree = match_length(f"{DEGREE}|often|sometimes", words)
            role = "quality-modifier" if is_degree else role
        elif is_optional or match_length(_NOT_ESSENTIAL, words):
            role = "accessory-quality"
        is_optional = bool(match_length("usually|often|sometimes|typically", words))
        length += match_length("'s?", words[length:])
        yield words[:length], role
        words = words[length:]


def is_verb_gloss(words: GlossWords) -> bool:
    """A parser that expects sentences often takes the bare verb for a noun or an adjective."""
    verb, *after = words[_verb_position(words) :]
    if not in_lexicon(verb.lower, "VB"):
        return verb.tag in ("VB", "VBP") and not in_lexicon(verb.lower, "NN")
    if verb.is_a("VB") or not (in_lexicon(verb.lower, "NN") or in_lexicon(verb.lower, "JJ")):
        return True
    if not after or match_length(_AFTER_A_VERB, after):
        return not verb.is_a("JJ") or bool(match_length("an?|the", after))
    return after[0].is_a("DT", "PRP", "RP", "RB") and after[0].lower != "that"


def _verb_position(words: GlossWords) -> int:
    position = int(words[0].lower == "to")
    position += (
        len(words) > position + 1 and words[position].is_a("RB") and words[position + 1].is_a("VB")
    )
    return min(position, len(words) - 1)


def label_verb_gloss(words: GlossWords) -> LabelledRuns:
    """A verb's gloss is the verbs that are its supertypes, their particles and the manner."""
    position = _verb_position(words)
    if position and words[position - 1].is_a("RB"):
        yield words[position - 1 : position], "differentia-quality"
    rest = words[position:]
    while True:
        length = 1 + _is_particle(rest[1:])
        yield rest[:length], "supertype"
        rest = rest[length:]
        separator = match_length("(, )?(or|and)|,", rest)
        if not separator or separator == len(rest) or not _is_bare_verb(rest[separator]):
            break
        rest = rest[separator:]
    if particle := _detached_particle(rest):
        yield from label_differentiae(rest[:particle], of_a_verb=True)
        yield rest[particle : particle + 1], "supertype-particle"
        rest = rest[particle + 1 :]
    yield from label_differentiae(rest, of_a_verb=True)


def _is_bare_verb(word: GlossWord) -> bool:
    return word.tag in ("VB", "VBP") or in_lexicon(word.lower, "VB")


def _is_particle(words: GlossWords) -> bool:
    if not words or match_length("out of", words):
        return False
    return words[0].is_a("RP") or bool(match_length(_PARTICLES, words) and not words[0].is_a("IN"))


def _detached_particle(rest: GlossWords) -> int:
    """Where a particle follows the verb's object, as in "lift something up"; else 0."""
    for index, word in enumerate(rest):
        if index and _is_particle(rest[index : index + 2]):
            return index
        if not word.is_a("NN", "DT", "JJ", "PRP", "POS"):
            break
    return 0
