"""The words beside a sentence's main verbs that may be finite verbs too, from word lists alone."""

import itertools
from collections.abc import Iterator, Sequence

from lvae_jax.semantics.main_clause import MODALS, MainClause, is_argument, plain_form, verb_reading
from lvae_jax.semantics.morphology import listed_lemmas
from lvae_jax.semantics.number import PREPOSITIONS
from lvae_jax.semantics.words import split_words, word_set

_ALWAYS_FINITE = word_set("am is are was were has does did") | MODALS
_DETERMINERS = word_set("a an the my your his her its our their no every each some")
_OBJECT_OPENERS = _DETERMINERS | word_set("me him it us them")
_LINKS = word_set("and or but nor then yet , ;")
_SUBJECTS = word_set("that which who what i he she we they you")
_CLAUSE_OPENERS = _SUBJECTS | word_set(
    "whom whose when whenever where while why how if unless whether because although though since"
    " until after before once"
)


def other_finite_verbs(clause: MainClause, *, subordinate: bool) -> list[str]:
    """Those that are coordinated with the main verb and, if asked, those of subordinate clauses."""
    found: list[str] = []
    main = verb_reading(clause.plain[clause.finite])[1] if clause.verbs else ""
    has_auxiliary = len(clause.verbs) > 1

    def role_of(place: int) -> str | None:
        return None if place in clause.verbs else clause.words[place].role

    for role, run in itertools.groupby(range(len(clause.words)), role_of):
        places = list(run)
        text = " ".join(clause.words[place].text for place in places)
        words = [plain_form(word) for word in split_words(text)]
        if role == "O":
            # In "was baked and eaten", one auxiliary serves both verbs.
            shared = verb_reading(clause.plain[clause.verbs[-1]])[1] if has_auxiliary else ""
            is_after = bool(clause.verbs) and places[0] > clause.verbs[-1]
            is_passive = is_after and shared in ("VBD", "VBN")
            found += [x for x in _possible(words) if not (is_passive and _is_participle(x))]
        elif role and role != "V":
            found += _coordinated(words, main)
            found += _subordinate(words, not is_argument(role)) if subordinate else []
    return found


def _possible(words: Sequence[str]) -> Iterator[str]:
    for before, word in itertools.pairwise(["", *words]):
        if word in _ALWAYS_FINITE:
            yield word
        elif before == "to" or before in _DETERMINERS or word in PREPOSITIONS or word == "be":
            continue
        elif (listed_lemmas(word, "VB") or word.endswith("ed")) and _tag(word) not in (
            "VBG",
            "VBN",
        ):
            yield word


def _coordinated(words: Sequence[str], main_tag: str) -> Iterator[str]:
    """Inside a phrase, "and" mostly joins nouns: a verb has an object, or cannot be a noun."""
    triples = zip(words, words[1:], [*words[2:], ""], strict=False)
    for at, (link, word, after) in enumerate(triples):
        if not _CLAUSE_OPENERS.isdisjoint(words[:at]) or "to" in words[:at]:
            return  # any verb from here on may be that clause's
        is_only_verb = not any(listed_lemmas(word, tag) for tag in ("NN", "JJ", "RB"))
        is_alike = word in _possible([word]) and _tag(word) == main_tag
        has_object = after in _OBJECT_OPENERS or (after in PREPOSITIONS - {"of"} and link != ",")
        if link in _LINKS and (
            word in _ALWAYS_FINITE or (is_alike and (is_only_verb or has_object))
        ):
            yield word


def _subordinate(words: Sequence[str], is_modifier: bool) -> list[str]:
    opening = next((i for i, word in enumerate(words) if word in _CLAUSE_OPENERS), len(words))
    opening = 0 if is_modifier and words[0] == "as" else opening  # as an argument, it is no clause
    sure = [
        word
        for word in _possible(words)
        if word in _ALWAYS_FINITE or (_tag(word) == "VBZ" and not listed_lemmas(word, "NN"))
    ]
    # After a conjunction, a subject comes first: "after lunch" has no verb.
    start = opening + 1 + _SUBJECTS.isdisjoint(words[opening : opening + 1])
    is_article = not _DETERMINERS.isdisjoint(words[start - 1 : start])
    return sure or list(_possible(words[start + is_article :]))[:1]


def _is_participle(word: str) -> bool:
    return word not in _ALWAYS_FINITE and _tag(word) == "VBD" and word.endswith("ed")


def _tag(word: str) -> str:
    return verb_reading(word)[1]
