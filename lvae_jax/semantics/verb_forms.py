"""The verb forms that go with a change to a sentence: agreement, tense and polarity.

A sentence is a list of phrases with the PropBank roles of its main predicate; there is no tree.
"""

from collections.abc import Sequence

from lvae_jax.semantics.main_clause import (
    MODALS,
    MainClause,
    is_argument,
    joined_not,
    plain_form,
    verb_reading,
)
from lvae_jax.semantics.morphology import inflect, listed_lemmas
from lvae_jax.semantics.phrases import Phrase, Word, grouped, with_capital_of, words_of

TENSES = ("past", "present", "future")

_WILL, _NOT = Word("ARGM-MOD", "will"), Word("ARGM-NEG", "not")


def verb_lemmas(word: str) -> frozenset[str]:
    """The word in lower case, and every verb that it may be a form of."""
    lower = word.lower()
    return frozenset({lower, *(listed_lemmas(lower, "VB") or [verb_reading(lower)[0]])})


def subject_of(phrases: Sequence[Phrase]) -> int | None:
    """The index of the grammatical subject. That of "there is a cat" is "a cat"."""
    return MainClause(words_of(phrases)).subject


def tense_of(phrases: Sequence[Phrase]) -> str | None:
    """One of `TENSES`; None with a modal other than "will" or "shall", or no finite verb."""
    return MainClause(words_of(phrases)).tense


def is_negative(phrases: Sequence[Phrase]) -> bool:
    return bool(MainClause(_spelt_out(phrases)).negations)


def agreed(phrases: Sequence[Phrase]) -> list[Phrase]:
    """With the finite verb agreeing with the subject, if the subject shows its number."""
    clause = MainClause(words_of(phrases))
    words = list(clause.words)
    if clause.tense not in ("past", "present") or clause.subject is None:
        return grouped(words)
    finite = words[clause.finite]
    form = clause.conjugated(clause.base(clause.finite), clause.tense)
    # A verb may have two past forms, and "learnt" should not turn into "learned".
    if form == plain_form(finite.text) or (clause.tense == "past" and form not in ("was", "were")):
        return grouped(words)
    ending = joined_not(finite.text)
    ending = " not" if ending and form == "am" else ending
    words[clause.finite] = finite._replace(text=form + ending)
    return with_capital_of(clause.words, words)


def in_tense(phrases: Sequence[Phrase], tense: str) -> list[Phrase] | None:
    """The sentence in one of `TENSES`, or None if it has no tense to change."""
    if tense not in TENSES:
        raise ValueError(f"tense must be one of {', '.join(TENSES)}, not {tense!r}")
    clause = MainClause(_spelt_out(phrases))
    if clause.tense in (None, tense):
        return None if clause.tense is None else grouped(words_of(phrases))
    words, at = list(clause.words), clause.finite
    bare = words[at]._replace(text=clause.base(at))
    if clause.tense == "future":
        words = _without_will(clause, tense)
    elif tense != "future":
        words[at] = bare._replace(text=clause.conjugated(bare.text, tense))
    elif not clause.is_auxiliary(at):
        words[at] = bare
        words.insert(clause.before_adverbs, _WILL)
    else:
        words[at] = _WILL
        if bare.text != "do":
            words.insert(max([clause.after_finite, *(i + 1 for i in clause.negations)]), bare)
    return with_capital_of(clause.words, words)


def with_polarity(phrases: Sequence[Phrase], negative: bool) -> list[Phrase] | None:
    """The sentence with "not" added or its negation removed; None if it has no finite verb."""
    clause = MainClause(_spelt_out(phrases))
    if bool(clause.negations) == negative:
        return grouped(words_of(phrases))
    if not clause.verbs or not (clause.tense or clause.base(clause.finite) in MODALS):
        return None
    words, at, tense = list(clause.words), clause.finite, clause.tense or "present"
    if negative and clause.is_auxiliary(at):
        words.insert(clause.after_finite, _NOT)
    elif negative:
        words[at] = words[at]._replace(text=clause.base(at))
        start = clause.before_adverbs
        words[start:start] = [Word("O", clause.conjugated("do", tense)), _NOT]
    else:
        dropped = clause.negations
        if clause.base(at) == "do" and clause.is_auxiliary(at) and not clause.is_inverted:
            verb = clause.verbs[1]
            words[verb] = words[verb]._replace(text=clause.conjugated(clause.plain[verb], tense))
            dropped = [at, *dropped]
        words = [word for i, word in enumerate(words) if i not in dropped]
    return with_capital_of(clause.words, words)


def in_form_of(verb: str, phrases: Sequence[Phrase]) -> str:
    """A verb, maybe with a particle, inflected like the sentence's main verb.

    One that is given in the past stays so, unless it follows an auxiliary.
    """
    clause = MainClause(words_of(phrases))
    first, space, particle = verb.partition(" ")
    base, given = verb_reading(first.lower())
    if not clause.verbs or (given == "VBD" and len(clause.verbs) == 1):
        return verb
    main = clause.verbs[-1]
    tag = verb_reading(plain_form(clause.words[main].text))[1]
    if len(clause.verbs) > 1:
        takes_participle = clause.base(clause.verbs[-2]) in ("be", "have")
        takes_participle &= clause.plain[main - 1] != "to"
        tag = "VB" if not takes_participle else "VBG" if tag == "VBG" else "VBN"
    is_finite = len(clause.verbs) == 1 and clause.tense
    form = clause.conjugated(base, clause.tense or "") if is_finite else inflect(base, tag)
    capital = first[:1].isupper() or (main == 0 and clause.words[0].text[0].isupper())
    return (form.capitalize() if capital else form) + space + particle


def faults(phrases: Sequence[Phrase]) -> list[str]:
    """What is amiss with the main clause's verbs, for a plain statement or question."""
    clause = MainClause(_spelt_out(phrases))
    if not clause.verbs:
        return ["it has no verb"]
    finite, plain = clause.finite, clause.plain
    has_auxiliary, has_not = clause.is_auxiliary(finite), "not" in plain[: clause.verbs[-1] + 2]
    has_do = has_auxiliary and clause.base(finite) == "do"
    bare = clause.verbs[1:2] if has_do or plain[finite] in MODALS else []
    asks = any("?" in word for word in plain)
    found = {
        "its verb does not agree with its subject": agreed(phrases) != grouped(words_of(phrases)),
        "its verb is inflected after an auxiliary": any(clause.base(i) != plain[i] for i in bare),
        "its 'not' has no auxiliary": has_not and not has_auxiliary,
        "it has a 'do' that it does not need": has_do and not (has_not or clause.is_inverted),
        "its word order and its question mark disagree": asks != clause.is_inverted,
    }
    return [fault for fault, is_so in found.items() if is_so]


def _without_will(clause: MainClause, tense: str) -> list[Word]:
    words = list(clause.words)
    will, verb = clause.finite, clause.verbs[min(1, len(clause.verbs) - 1)]
    finite = words[verb]._replace(text=clause.conjugated(clause.plain[verb], tense))
    if clause.is_auxiliary(verb):
        words[will] = finite
        del words[verb]
    elif clause.is_inverted or any(clause.plain[i] == "not" for i in clause.negations):
        words[will] = Word("O", clause.conjugated("do", tense))
    else:
        words[verb] = finite
        del words[will]
    return words


def _spelt_out(phrases: Sequence[Phrase]) -> list[Word]:
    """The words, with "won't" and "wo n't" as "will not", and "not" after an inverted subject."""
    original = MainClause(words_of(phrases))
    words, at = list(original.words), original.finite
    if not original.verbs:
        return words
    full, is_joined = original.plain[at], joined_not(words[at].text)
    role = "V" if words[at].role == "V" else "ARGM-MOD" if full in MODALS else "O"
    text = full.capitalize() if words[at].text[0].isupper() else full
    words[at] = words[at]._replace(role=role, text=text)
    if is_joined:
        words.insert(original.after_finite, _NOT)
    elif original.plain[at + 1 : at + 2] == ["not"] and not is_argument(words[at + 1].role):
        words.insert(original.after_finite, _NOT)
        del words[at + 1 + (not original.is_inverted)]
    return words
