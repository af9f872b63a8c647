"""The differentiae of a dictionary gloss: the phrases that follow its supertype.

Each rule looks at the words that are left, and says how many of them it labels with which role.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from lvae_jax.semantics.trees import Tree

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

DEGREE = "very|more|most|less|least|too|quite|rather|somewhat|[a-z]+ly"
_ASIDE = (
    "especially|esp\\.?|usually|often|sometimes|formerly|once|now|also|typically|originally|"
    "e\\.g\\.?|such as|as (in|by|of|for|with|from|when)|for example"
)
_MEANT_FOR = (
    "((that|which) (is|are) )?"
    "([a-z]+ly )?(used|designed|intended|employed|serving|meant) ([a-z]+ly )?(to|for|in|as)"
)
_IN_ORDER = "so as to|in order to|so that|for use|for the purpose"
_AT = "in|at|on|near|along|under|throughout|within|inside|around|among|across"
# A parser hangs these on the nearest noun, but in a gloss they mostly describe the supertype.
_NEW_PHRASE = f"having|native to|{_MEANT_FOR}|{_IN_ORDER}|especially|usually|who"

RoleMatch = tuple[int, str] | None
"""How many words a rule takes, and their role."""


class GlossWord(NamedTuple):
    position: int
    text: str
    tag: str
    phrase_end: int
    """Where the longest phrase ends that begins with this word."""
    opens_verb_phrase: bool

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_punctuation(self) -> bool:
        return not any(map(str.isalnum, self.text))

    def is_a(self, *prefixes: str) -> bool:
        return self.tag.startswith(prefixes)


GlossWords: TypeAlias = Sequence[GlossWord]
LabelledRuns: TypeAlias = Iterator[tuple[GlossWords, str]]
"""Runs of words with their roles."""


def gloss_words(tree: Tree) -> list[GlossWord]:
    ends = list(range(1, len(tree.words) + 2))
    verbs = set()
    for start, end, label in tree.spans():
        ends[start] = max(ends[start], end)
        if label == "VP" and end > start + 1:
            verbs.add(start)
    pairs = enumerate(zip(tree.words, tree.tags, strict=True))
    return [GlossWord(i, text, tag, ends[i], i in verbs) for i, (text, tag) in pairs]


def match_length(pattern: str, words: GlossWords) -> int:
    """How many of the first few words the pattern matches, in lower case with spaces between."""
    match = re.match(f"(?:{pattern}) ", "".join(word.lower + " " for word in words[:10]))
    return match[0].count(" ") if match else 0


def phrase_length(words: GlossWords) -> int:
    """How many of the words lie in the longest phrase that begins with the first."""
    end = words[0].phrase_end
    return next((i for i, word in enumerate(words) if word.position >= end), len(words))


def without_brackets(words: GlossWords) -> tuple[list[GlossWord], list[list[GlossWord]]]:
    """The words outside round brackets, and those inside each outermost pair."""
    outside: list[GlossWord] = []
    asides: list[list[GlossWord]] = []
    depth = 0
    for word in words:
        if word.text == "(" and not depth:
            asides.append([])
        elif depth > (word.text == ")"):
            asides[-1].append(word)
        elif word.text != ")":
            outside.append(word)
        depth = max(depth + (word.text == "(") - (word.text == ")"), 0)
    return outside, asides


def split_statements(words: GlossWords) -> list[list[GlossWord]]:
    """The parts between semicolons and colons, less any punctuation at their ends."""
    parts: list[list[GlossWord]] = [[]]
    for word in words:
        if word.text in (";", ":"):
            parts.append([])
        else:
            parts[-1].append(word)
    return [list(part) for part in map(strip_punctuation, parts) if part]


def strip_punctuation(words: GlossWords) -> GlossWords:
    kept = [i for i, word in enumerate(words) if not word.is_punctuation]
    return words[kept[0] : kept[-1] + 1] if kept else []


def unit_length(words: GlossWords, start: int = 0) -> int:
    """How many words from `start` hyphens tie together, as in "well - known"."""
    end = start + 1
    while end + 1 < len(words) and words[end].text == "-":
        end += 2
    return end - start


def _is_name(word: GlossWord) -> bool:
    return word.text[0].isupper() and not word.is_a("JJ")


def object_length(words: GlossWords) -> int:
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


def is_place(phrase: GlossWords) -> bool:
    """Whether a preposition and its object name a place."""
    head = phrase[-1]
    if len(phrase) < 2 or any(_TAXON.fullmatch(word.lower) for word in phrase) or is_time(phrase):
        return False
    return _is_name(head) or bool(_REGION.fullmatch(head.lower))


def is_time(phrase: GlossWords) -> bool:
    """Whether a preposition and its object name a time."""
    if match_length("during|after|before|until|when|while", phrase):
        return True
    is_period = len(phrase) > 1 and _PERIOD.fullmatch(phrase[-1].lower)
    return bool(is_period and match_length("in|at|on|by|from|throughout", phrase))


def origin_length(words: GlossWords) -> int:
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


def label_differentiae(words: GlossWords, *, of_a_verb: bool = False) -> LabelledRuns:
    rules = _VERB_RULES if of_a_verb else _NOUN_RULES
    while words:
        if words[0].is_punctuation or words[0].is_a("CC"):
            words = words[1:]
            continue
        length, role = next(match for rule in rules if (match := rule(words)))
        if role == "differentia-event":
            yield from _with_circumstances(strip_punctuation(words[:length]))
        else:
            yield strip_punctuation(words[:length]), role
        words = words[length:]


def gives_purpose_or_origin(words: GlossWords) -> bool:
    return bool(_purpose(words) or _origin_location(words))


def _extent(words: GlossWords, opening: int = 1) -> int:
    """The phrase that begins here, and the next too if that leaves it without an object."""
    length = max(phrase_length(words), opening)
    while length < len(words) and (length <= opening or words[length - 1].is_a("IN", "TO", "DT")):
        if words[length].is_a("CC", ",") and not words[length - 1].is_a("IN"):
            break
        length += phrase_length(words[length:])
    cuts = [
        i
        for i in range(opening + 1, length)
        if not match_length("is|are|be|been", words[i - 1 : i])
    ]
    cut = next((i for i in cuts if match_length(_NEW_PHRASE, words[i : i + 10])), length)
    return cut - (cut > 1 and words[cut - 1].is_a("CC"))


def _purpose(words: GlossWords) -> RoleMatch:
    for_doing = match_length(r"for \w+ing", words)
    infinitive = words[0].lower == "to" and len(words) > 1 and words[1].is_a("VB")
    opening = match_length(f"{_MEANT_FOR}|{_IN_ORDER}", words) or int(bool(for_doing) or infinitive)
    return (_extent(words, opening), "purpose") if opening else None


def _associated_fact(words: GlossWords) -> RoleMatch:
    is_sentence = words[0].is_a("VBZ", "VBP", "MD")
    return (len(words), "associated-fact") if match_length(_ASIDE, words) or is_sentence else None


def _origin_location(words: GlossWords) -> RoleMatch:
    skipped = max(
        match_length("(native|indigenous|endemic) to|(found|originating) in", words) - 1, 0
    )
    if not skipped and not match_length("of|from|in", words):
        return None
    length = skipped + object_length(words[skipped:])
    is_origin = skipped or is_place(words[:length])
    return (length, "origin-location") if is_origin else None


def _event(words: GlossWords) -> RoleMatch:
    verb = words[words[0].is_a("RB") and len(words) > 1]
    is_participle = verb.is_a("VB") and verb.lower not in ("having", "lacking", "being")
    if opening := match_length(r"(\w+ )?(which|whom)|that|who|whose|where", words):
        finite = (i for i, word in enumerate(words) if word.is_a("VBZ", "VBP", "VBD", "MD"))
        opening = max(opening, next(finite, 0))
    return (
        (_extent(words, max(opening, 1)), "differentia-event") if opening or is_participle else None
    )


def _circumstance(words: GlossWords) -> RoleMatch:
    phrase = words[: object_length(words)]
    if is_time(phrase):
        return _extent(words) if len(phrase) == 1 else max(
            phrase_length(words), len(phrase)
        ), "event-time"
    if match_length(_AT, words) and is_place(phrase):
        return len(phrase), "event-location"
    return None


def _quality_modifier(words: GlossWords) -> RoleMatch:
    modifies = len(words) > 1 and words[1].is_a("JJ", "RB") and words[0].is_a("RB")
    return (1, "quality-modifier") if modifies and match_length(DEGREE, words) else None


def _quality(words: GlossWords) -> RoleMatch:
    needs_more = words[0].is_a("IN", "TO", "DT", "VB") or words[0].lower == "not"
    return _extent(words, int(needs_more)), "differentia-quality"


def _with_circumstances(event: GlossWords) -> LabelledRuns:
    """Cuts the time and the place off the end of an event."""
    for start in range(1, len(event)):
        found, position = [], start
        while position < len(event) and (match := _circumstance(event[position:])):
            found.append((event[position : position + match[0]], match[1]))
            position += match[0]
        if position >= len(event):
            yield event[:start], "differentia-event"
            yield from found
            return
    yield event, "differentia-event"


_Rules = tuple[Callable[[GlossWords], RoleMatch], ...]
_NOUN_RULES: _Rules = (
    _purpose,
    _associated_fact,
    _origin_location,
    _event,
    _quality_modifier,
    _quality,
)
_VERB_RULES: _Rules = (_purpose, _associated_fact, _circumstance, _quality_modifier, _quality)
