"""Why the sentence that the rules ask for may itself be wrong.

The rules inflect the main clause's verbs and nothing else. Each test here looks for other words
that the edit may have had to change. They go by word lists, and so err on the side of doubt.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from lvae_jax.semantics.grammatical_number import PREPOSITIONS, number_of, takes_either_number
from lvae_jax.semantics.main_clause import (
    MainClause,
    agree_with_subject,
    grammar_errors,
    is_argument,
    is_negative,
    negation_suffix,
    normalize_word,
    other_finite_verbs,
    verb_lemma_and_tag,
)
from lvae_jax.semantics.morphology import inflect, lexicon_lemmas
from lvae_jax.semantics.roles import Phrase, split_punctuation, words_of
from lvae_jax.semantics.words import normalize_punctuation, split_words, word_set

NEGATIVES = word_set(
    "not never no none nobody no-one noone nothing nowhere neither nor hardly barely scarcely"
    " rarely seldom"
)
_AFTER_NEGATION = re.compile(r"\b(any(one|body|thing|where|more)?|ever|yet|either|at all|only)\b")
_NOT_AFTER_NEGATION = re.compile(r"\b(some(one|body|thing|where|what|times)|already|still|too$)\b")
_PAST = r"yesterday|ago|last \w+|formerly|previously"
_FUTURE = r"tomorrow|next \w+"
_YEAR = r"(?:in|since) (?:1\d|20)\d\d"
_OTHER_TIMES = {
    "past": re.compile(rf"\b({_FUTURE}|now|nowadays|currently)\b"),
    "present": re.compile(rf"\b({_PAST}|{_YEAR})\b"),
    "future": re.compile(rf"\b({_PAST}|{_YEAR})\b"),
}
_PRONOUNS = {
    "i": word_set("i me my mine myself"),
    "you": word_set("you your yours yourself yourselves"),
    "he": word_set("he him his himself"),
    "she": word_set("she her hers herself"),
    "it": word_set("it its itself"),
    "we": word_set("we us our ours ourselves"),
    "they": word_set("they them their theirs themselves"),
}
_OBJECTS = word_set("me you him her it us them")
_VERB_CLITIC = re.compile(r"\w'(s|m|re|ve|ll|d)$", re.I)


class _AnalysedSentence:
    def __init__(self, phrases: Sequence[Phrase]) -> None:
        self.phrases = split_punctuation(phrases)
        self.clause = clause = MainClause(words_of(self.phrases))
        self.words = _normalized_words(" ".join(text for _, text in self.phrases))
        self.negatives = [word for word in self.words if word in NEGATIVES]
        self.subject = "" if clause.subject is None else self.phrases[clause.subject].text
        self.finite = clause.plain[clause.finite] if clause.verbs else ""
        self.arguments = {role: x for role, x in reversed(self.phrases) if is_argument(role)}


def doubts_about(
    source: Sequence[Phrase], result: Sequence[Phrase], asked: Collection[str] = ()
) -> list[str]:
    """The reasons why `result` may be ungrammatical, as messages.

    `asked` holds "tense" or "negation" if the edit set it, even to the value that it had.
    """
    old, new = _AnalysedSentence(source), _AnalysedSentence(result)
    tense = "tense" in asked or old.clause.tense != new.clause.tense
    negation = "negation" in asked or is_negative(old.phrases) != is_negative(new.phrases)
    replaced = [role for role, x in old.arguments.items() if new.arguments.get(role, x) != x]
    new_subject = old.subject.lower() != new.subject.lower()
    # Where no subject was found, any phrase that changes its number may be the subject.
    pairs = [(old.arguments[x], new.arguments[x]) for x in replaced if not old.subject]
    agreement = any(
        _agreement_class(a) != _agreement_class(b) for a, b in [(old.subject, new.subject), *pairs]
    )
    found = [
        *_other_verb_doubts(old, new, tense or negation, agreement, subordinate=tense),
        *(_main_verb_doubts(old, new) if tense or negation or agreement else ()),
        *_ambiguous_tense_doubts(
            old, new, tense, other=negation or agreement or old.finite != new.finite
        ),
        *(_subject_doubts(old, new) if new_subject else ()),
        *_negation_doubts(old, new, "negation" in asked),
        *(_time_adverbial_doubts(new) if tense else ()),
        *(doubt for role in replaced for doubt in _replaced_phrase_doubts(old, new, role)),
        *_complement_doubts(old, new),
        *new_grammar_errors(source, result),
    ]
    return list(dict.fromkeys(found))


def new_grammar_errors(source: Sequence[Phrase], result: Sequence[Phrase]) -> list[str]:
    """The errors in the main clause of `result` that `source` does not have too."""
    existing = grammar_errors(split_punctuation(source))
    return [fault for fault in grammar_errors(split_punctuation(result)) if fault not in existing]


def _other_verb_doubts(
    old: _AnalysedSentence,
    new: _AnalysedSentence,
    any_form: bool,
    agreement: bool,
    subordinate: bool,
) -> Iterator[str]:
    # A coordinated verb is known by its likeness to the main one, which may since have changed.
    kept = [x for x in other_finite_verbs(old.clause, subordinate=subordinate) if x in new.words]
    for verb in kept + other_finite_verbs(new.clause, subordinate=subordinate):
        if any_form or (
            agreement and (verb in ("was", "were") or verb_lemma_and_tag(verb)[1] != "VBD")
        ):
            yield f"{verb!r} may be another verb, and the rules change only the main one"
            return


def _main_verb_doubts(old: _AnalysedSentence, new: _AnalysedSentence) -> Iterator[str]:
    clause, finite = old.clause, old.finite
    if not clause.verbs or clause.subject is None:
        yield "the labeller found no subject with a finite verb"
        return
    typed = normalize_punctuation(clause.words[clause.finite].text).lower()
    before_participle = len(clause.verbs) > 1 and not clause.plain[clause.verbs[1]].endswith("ing")
    if finite == "ai" or typed == "'d" or (typed == "'s" and before_participle):
        yield f"{typed!r} may stand for more than one verb"
    elif not finite.replace("-", "").isalpha():
        yield f"the rules cannot inflect {typed!r}"
    elif agree_with_subject(old.phrases) != old.phrases:
        yield f"{typed!r} does not agree with {old.subject!r}, so one of them may be misread"
    has_to = "to" in clause.plain[clause.finite : clause.verbs[-1]]
    if has_to and is_negative(new.phrases) != is_negative(old.phrases):
        yield f"the rules cannot negate {finite!r} before 'to'"


def _ambiguous_tense_doubts(
    old: _AnalysedSentence, new: _AnalysedSentence, tense: bool, other: bool
) -> Iterator[str]:
    """The subject shows that "she put" is past. Nothing shows it of "they put"."""
    is_hidden = old.clause.tense == "present" and inflect(old.finite, "VBD") == old.finite
    if is_hidden and (old.finite == new.finite if tense else other):
        yield f"{old.finite!r} may be past or present"


def _subject_doubts(old: _AnalysedSentence, new: _AnalysedSentence) -> Iterator[str]:
    shows_number = new.clause.tense == "present" or new.finite in ("was", "were")
    head = (new.subject.split() or [""])[-1]
    is_name = head.istitle() and head.endswith("s") and not lexicon_lemmas(head.lower(), "NN")
    is_unclear = not number_of(new.subject) or (is_name and number_of(head) == "plural")
    if new.subject and shows_number and is_unclear and not takes_either_number(new.subject):
        yield f"{new.subject!r} may be singular or plural"
    if number_of(old.subject) != number_of(new.subject):
        for role, text in new.phrases:
            if not is_argument(role) and text.lower() in ("each", "all", "both", "together"):
                yield f"{text!r} may not fit the new subject"


def _negation_doubts(
    old: _AnalysedSentence, new: _AnalysedSentence, is_asked: bool
) -> Iterator[str]:
    others = list(new.negatives)
    for word in ("not", "never"):
        if is_negative(new.phrases) and word in others:
            others.remove(word)
            break
    if others and (is_asked or len(new.negatives) > max(1, len(old.negatives))):
        yield f"{others[0]!r} negates too, and the rules add and remove only the main verb's 'not'"
    verbs = [
        x.text for x in old.clause.words if x.role in ("V", "ARGM-MOD") and negation_suffix(x.text)
    ]
    if verbs and not is_asked and len(new.negatives) < len(old.negatives):
        yield f"{verbs[0]!r} holds a negation, which goes with it"
    text = " ".join(word for word in new.words if word[0].isalnum())
    if old.negatives and not new.negatives and (stranded := _AFTER_NEGATION.search(text)):
        yield f"{stranded[0]!r} may need the negation that is gone"
    is_negated = is_asked and new.negatives and not old.negatives
    if is_negated and (clashing := _NOT_AFTER_NEGATION.search(text)):
        yield f"{clashing[0]!r} may not fit a negation"
    if old.clause.is_inverted and old.words[0] in NEGATIVES and new.words[0] not in NEGATIVES:
        yield f"its word order needs the {old.words[0]!r} that is gone"


def _time_adverbial_doubts(new: _AnalysedSentence) -> Iterator[str]:
    tense = new.clause.tense
    if tense and (time := _OTHER_TIMES[tense].search(" ".join(new.words))):
        yield f"{time[0]!r} may not fit the {tense} tense"


def _replaced_phrase_doubts(
    old: _AnalysedSentence, new: _AnalysedSentence, role: str
) -> Iterator[str]:
    """Looks for a verb contracted onto the replaced phrase, and pronouns that refer to it."""
    before, after = old.arguments[role], new.arguments[role]
    if _VERB_CLITIC.search(normalize_punctuation(before)):
        yield f"{before!r} may hold a verb, which goes with it"
    lost = _referring_to(before) - _referring_to(after, surely=True)
    if new.subject != after:
        lost -= _referring_to(new.subject)
    for own, text in new.phrases:
        words = _normalized_words(text)
        # A plain object, as in "sees it", cannot refer to another argument of its verb.
        words = (
            words[:-1] if is_argument(own) and len(words) <= 2 and words[-1] in _OBJECTS else words
        )
        if text not in (after, new.subject) and (word := next((x for x in words if x in lost), "")):
            yield f"{word!r} may refer to {before!r}, which is gone"


def _complement_doubts(old: _AnalysedSentence, new: _AnalysedSentence) -> Iterator[str]:
    """Looks for a complement that no longer agrees, as in "whales are a mammal"."""

    def clashing(sentence: _AnalysedSentence) -> str | None:
        clause = sentence.clause
        if not clause.verbs or clause.base(clause.verbs[-1]) not in ("be", "become", "remain"):
            return None
        text, subject = sentence.arguments.get("ARG2", ""), number_of(sentence.subject)
        if text.partition(" ")[0] in PREPOSITIONS:
            return None
        is_one = re.match(r"(?i)an? (?!\w+ of\b)", text)  # "a kind of" goes with either
        is_several = re.fullmatch(r"(\w+ )?\w+s\W*", text) and number_of(text) == "plural"
        return text if {"plural": is_one, "singular": is_several}.get(subject or "") else None

    if (text := clashing(new)) and not clashing(old):
        yield f"{text!r} may not agree with {new.subject!r}"


def _referring_to(phrase: str, surely: bool = False) -> frozenset[str]:
    """The pronouns that can refer to it or, with `surely`, those that need no known gender."""
    for forms in _PRONOUNS.values():
        if phrase.lower().strip(".,;:!? ") in forms:
            return forms
    singular = _PRONOUNS["it"] | (frozenset() if surely else _PRONOUNS["he"] | _PRONOUNS["she"])
    by_number = {"singular": singular, "plural": _PRONOUNS["they"]}
    return by_number.get(number_of(phrase) or "", singular | _PRONOUNS["they"])


def _agreement_class(subject: str) -> str | None:
    """A value that is equal for subjects that take the same verb forms."""
    return "i" if subject.lower() == "i" else number_of(subject)


def _normalized_words(text: str) -> list[str]:
    return [normalize_word(word) for word in split_words(text)]
