"""The phrases after the supertype. Each rule takes the words that are left and claims some."""

from collections.abc import Callable

from lvae_jax.semantics.definitions.gloss import Labelled, Words, leading, phrase_length, trimmed
from lvae_jax.semantics.definitions.places import is_place, is_time, object_length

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

Claim = tuple[int, str] | None
"""How many words a rule takes, and their role."""


def differentiae(words: Words, *, of_a_verb: bool = False) -> Labelled:
    rules = _VERB_RULES if of_a_verb else _NOUN_RULES
    while words:
        if words[0].is_punctuation or words[0].is_a("CC"):
            words = words[1:]
            continue
        length, role = next(claim for rule in rules if (claim := rule(words)))
        if role == "differentia-event":
            yield from _with_circumstances(trimmed(words[:length]))
        else:
            yield trimmed(words[:length]), role
        words = words[length:]


def gives_purpose_or_origin(words: Words) -> bool:
    return bool(_purpose(words) or _origin_location(words))


def _extent(words: Words, opening: int = 1) -> int:
    """The phrase that begins here, and the next too if that leaves it without an object."""
    length = max(phrase_length(words), opening)
    while length < len(words) and (length <= opening or words[length - 1].is_a("IN", "TO", "DT")):
        if words[length].is_a("CC", ",") and not words[length - 1].is_a("IN"):
            break
        length += phrase_length(words[length:])
    cuts = [
        i for i in range(opening + 1, length) if not leading("is|are|be|been", words[i - 1 : i])
    ]
    cut = next((i for i in cuts if leading(_NEW_PHRASE, words[i : i + 10])), length)
    return cut - (cut > 1 and words[cut - 1].is_a("CC"))


def _purpose(words: Words) -> Claim:
    for_doing = leading(r"for \w+ing", words)
    infinitive = words[0].lower == "to" and len(words) > 1 and words[1].is_a("VB")
    opening = leading(f"{_MEANT_FOR}|{_IN_ORDER}", words) or int(bool(for_doing) or infinitive)
    return (_extent(words, opening), "purpose") if opening else None


def _associated_fact(words: Words) -> Claim:
    is_sentence = words[0].is_a("VBZ", "VBP", "MD")
    return (len(words), "associated-fact") if leading(_ASIDE, words) or is_sentence else None


def _origin_location(words: Words) -> Claim:
    skipped = max(leading("(native|indigenous|endemic) to|(found|originating) in", words) - 1, 0)
    if not skipped and not leading("of|from|in", words):
        return None
    length = skipped + object_length(words[skipped:])
    is_origin = skipped or is_place(words[:length])
    return (length, "origin-location") if is_origin else None


def _event(words: Words) -> Claim:
    verb = words[words[0].is_a("RB") and len(words) > 1]
    is_participle = verb.is_a("VB") and verb.lower not in ("having", "lacking", "being")
    if opening := leading(r"(\w+ )?(which|whom)|that|who|whose|where", words):
        finite = (i for i, word in enumerate(words) if word.is_a("VBZ", "VBP", "VBD", "MD"))
        opening = max(opening, next(finite, 0))
    return (
        (_extent(words, max(opening, 1)), "differentia-event") if opening or is_participle else None
    )


def _circumstance(words: Words) -> Claim:
    phrase = words[: object_length(words)]
    if is_time(phrase):
        return _extent(words) if len(phrase) == 1 else max(
            phrase_length(words), len(phrase)
        ), "event-time"
    if leading(_AT, words) and is_place(phrase):
        return len(phrase), "event-location"
    return None


def _quality_modifier(words: Words) -> Claim:
    modifies = len(words) > 1 and words[1].is_a("JJ", "RB") and words[0].is_a("RB")
    return (1, "quality-modifier") if modifies and leading(DEGREE, words) else None


def _quality(words: Words) -> Claim:
    needs_more = words[0].is_a("IN", "TO", "DT", "VB") or words[0].lower == "not"
    return _extent(words, int(needs_more)), "differentia-quality"


def _with_circumstances(event: Words) -> Labelled:
    """Cuts the time and the place off the end of an event."""
    for start in range(1, len(event)):
        found, position = [], start
        while position < len(event) and (claim := _circumstance(event[position:])):
            found.append((event[position : position + claim[0]], claim[1]))
            position += claim[0]
        if position >= len(event):
            yield event[:start], "differentia-event"
            yield from found
            return
    yield event, "differentia-event"


_Rules = tuple[Callable[[Words], Claim], ...]
_NOUN_RULES: _Rules = (
    _purpose,
    _associated_fact,
    _origin_location,
    _event,
    _quality_modifier,
    _quality,
)
_VERB_RULES: _Rules = (_purpose, _associated_fact, _circumstance, _quality_modifier, _quality)
