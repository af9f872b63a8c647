"""A sentence's main clause: its verbs, subject and negation, and how to inflect them.

A sentence is a list of phrases with the PropBank roles of its main predicate; there is no tree.
The rules change agreement, tense and polarity in the main clause alone. `other_finite_verbs`
finds the verbs that they would leave unchanged.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from lvae_jax.semantics.grammatical_number import PREPOSITIONS, number_of
from lvae_jax.semantics.morphology import inflect, lemma, lexicon_lemmas
from lvae_jax.semantics.roles import Phrase, Word, group_words, match_capitalization, words_of
from lvae_jax.semantics.words import NEGATED_STEMS, normalize_punctuation, split_words, word_set

MODALS = {"will", "shall", "can", "could", "may", "might", "must", "should", "would", "ought"}
_AUXILIARIES = {"be", "have", "do"}
_CONTRACTIONS = {"wo": "will", "'ll": "will", "ca": "can", "sha": "shall", "'d": "would"}
_CONTRACTIONS |= {"'s": "is", "'re": "are", "'m": "am", "'ve": "have", "n't": "not", "nt": "not"}
_AFTER_STEM = "|".join(f"(?<=^{stem})" for stem in NEGATED_STEMS.split())
_NEGATION_SUFFIX = re.compile(rf"(?<=\w)n't$|(?<=^can)not$|(?:{_AFTER_STEM})nt$", re.I)
# The tables list these as dictionary forms, but they are nearly always the past of another verb.
_USUALLY_PAST = {"found", "saw", "fell", "felt", "bore", "bound", "ground", "wound", "consisted"}

TENSES = ("past", "present", "future")

_WILL, _NOT = Word("ARGM-MOD", "will"), Word("ARGM-NEG", "not")

_ALWAYS_FINITE = word_set("am is are was were has does did") | MODALS
_DETERMINERS = word_set("a an the my your his her its our their no every each some")
_OBJECT_OPENERS = _DETERMINERS | word_set("me him it us them")
_COORDINATORS = word_set("and or but nor then yet , ;")
_SUBJECTS = word_set("that which who what i he she we they you")
_CLAUSE_OPENERS = _SUBJECTS | word_set(
    "whom whose when whenever where while why how if unless whether because although though since"
    " until after before once"
)


class MainClause:
    """Where the verbs and the subject are. `subject` counts phrases; other indices count words."""

    def __init__(self, words: list[Word]) -> None:
        self.words, self.plain = words, [normalize_word(word.text) for word in words]
        self.verbs = self._verb_chain()
        self.finite = self.verbs[0] if self.verbs else 0
        self.subject = self._subject() if self.verbs else None
        span = [i for i, word in enumerate(words) if word.phrase == self.subject]
        span = [] if self.subject is None else span
        self.subject_text = " ".join(words[i].text for i in span).lower()
        if span and "there" in self.plain[: span[0]] and span[0] > self.verbs[-1]:
            span = [self.plain.index("there")]  # it stands where a subject would
        asks = self.finite == 0 or "?" in self.plain or span[:1] < self.verbs[-1:]
        self.is_inverted = asks and span[:1] > [self.finite]
        self.after_finite = (span[-1] if self.is_inverted else self.finite) + 1

    def base(self, i: int) -> str:
        """The dictionary form of the verb at word `i`."""
        return verb_lemma_and_tag(self.plain[i])[0]

    def is_auxiliary(self, i: int) -> bool:
        """Whether the verb takes "not" and inverts without the help of "do"."""
        return i != self.verbs[-1] or self.base(i) == "be" or self.plain[i] in MODALS

    def conjugated(self, base: str, tense: str) -> str:
        """The past or present form that agrees with the subject, or else with the finite verb."""
        finite = self.plain[self.finite]
        looks_plural = finite not in MODALS and verb_lemma_and_tag(finite)[1] in ("VB", "VBP")
        number = number_of(self.subject_text)
        plural = number == "plural" if number else looks_plural or finite == "were"
        if tense == "past":
            return "were" if base == "be" and plural else inflect(base, "VBD")
        if self.subject_text == "i":
            return "am" if base == "be" else base
        return inflect(base, "VBP" if plural else "VBZ")

    @property
    def tense(self) -> str | None:
        if not self.verbs or self.plain[self.finite - 1 : self.finite] == ["to"]:
            return None
        word = self.plain[self.finite]
        if word in MODALS:
            return "future" if word in ("will", "shall") and len(self.verbs) > 1 else None
        tag = verb_lemma_and_tag(word)[1]
        if tag != "VB":
            return {"VBD": "past", "VBZ": "present", "VBP": "present"}.get(tag)
        if word == "be" or self.subject is None:
            return None
        is_third_person = number_of(self.subject_text) == "singular" and self.subject_text != "i"
        return "past" if is_third_person and inflect(word, "VBD") == word else "present"

    @property
    def negations(self) -> list[int]:
        """The indices of its "not" and "never". One with no role counts only beside the verbs."""
        near = range(self.finite - 1, max([self.after_finite, *self.verbs]) + 1)
        return [
            i
            for i, (role, _, _) in enumerate(self.words)
            if self.plain[i] in ("not", "never")
            and (role == "ARGM-NEG" or (i in near and not is_argument(role)))
        ]

    @property
    def before_adverbs(self) -> int:
        """Where a new auxiliary goes: "plants (will) usually grow"."""
        roles = [word.role for word in self.words[: self.finite]]
        after_subject = len(roles) > 1 and is_argument(roles[-2])
        return self.finite - (after_subject and roles[-1].startswith("ARGM"))

    def _verb_chain(self) -> list[int]:
        """The auxiliaries and then the main verb."""
        chain = [i for i, word in enumerate(self.words) if word.role == "V"][:1]
        for i in reversed(range(chain[0] if chain else 0)):
            role, word, latest = self.words[i].role, self.plain[i], self.plain[chain[0]]
            if (
                latest in MODALS
                or latest == "were"
                or verb_lemma_and_tag(latest)[1] in ("VBZ", "VBP")
            ):
                break
            if role not in ("O", "ARGM-MOD") and not negation_suffix(self.words[i].text):
                continue
            if word in MODALS or self.base(i) in _AUXILIARIES:
                chain.insert(0, i)
            elif word not in ("not", "there") and not lexicon_lemmas(word, "RB"):
                break  # any auxiliary further back belongs to another clause
        return chain

    def _subject(self) -> int | None:
        starts: dict[int | None, int] = {}
        for i, word in enumerate(self.words):
            if is_argument(word.role):
                starts.setdefault(word.phrase, i)
        before = [i for i in starts.values() if i < self.verbs[-1]]
        nominal = [i for i in before if self.plain[i] not in PREPOSITIONS]
        follows_be = list(starts.values())[:1] if self.base(self.verbs[-1]) == "be" else []
        candidates = nominal or before or follows_be
        return self.words[candidates[-1]].phrase if candidates else None


def is_argument(role: str) -> bool:
    return bool(re.fullmatch(r"ARG[0-5A]", role))


def negation_suffix(word: str) -> str:
    """The "n't" that ends the word, as it was typed, or else nothing."""
    match = _NEGATION_SUFFIX.search(normalize_punctuation(word))
    return word[match.start() :] if match else ""


@functools.lru_cache(maxsize=65536)
def normalize_word(word: str) -> str:
    """In lower case, in full and without a joined negation: "Won't" gives "will"."""
    stem = _NEGATION_SUFFIX.sub("", normalize_punctuation(word).lower())
    return _CONTRACTIONS.get(stem, stem)


@functools.lru_cache(maxsize=65536)
def verb_lemma_and_tag(word: str) -> tuple[str, str]:
    """The likeliest dictionary form and Penn tag of a verb. Past forms count as VBD."""
    lemmas = lexicon_lemmas(word, "VB")
    if word in ("am", "are"):
        return "be", "VBP"
    is_unknown_base = not lemmas and not re.search(r"(ing|ed|[^s]s)$", word)
    if word in MODALS or is_unknown_base or (word in lemmas and word not in _USUALLY_PAST):
        return word, "VB"
    if word.endswith(("ing", "s")) and word != "was":
        tag = "VBG" if word.endswith("ing") else "VBZ"
    else:
        is_participle = inflect(lemma(word, "VBN"), "VBN") == word
        tag = "VBN" if is_participle and inflect(lemma(word, "VBN"), "VBD") != word else "VBD"
    return lemma(word, tag), tag


def verb_lemmas(word: str) -> frozenset[str]:
    """The word in lower case, and every verb that it may be a form of."""
    lower = word.lower()
    return frozenset({lower, *(lexicon_lemmas(lower, "VB") or [verb_lemma_and_tag(lower)[0]])})


def subject_of(phrases: Sequence[Phrase]) -> int | None:
    """The index of the grammatical subject. That of "there is a cat" is "a cat"."""
    return MainClause(words_of(phrases)).subject


def tense_of(phrases: Sequence[Phrase]) -> str | None:
    """One of `TENSES`; None with a modal other than "will" or "shall", or no finite verb."""
    return MainClause(words_of(phrases)).tense


def is_negative(phrases: Sequence[Phrase]) -> bool:
    return bool(MainClause(_expand_contractions(phrases)).negations)


def agree_with_subject(phrases: Sequence[Phrase]) -> list[Phrase]:
    """With the finite verb agreeing with the subject, if the subject shows its number."""
    clause = MainClause(words_of(phrases))
    words = list(clause.words)
    if clause.tense not in ("past", "present") or clause.subject is None:
        return group_words(words)
    finite = words[clause.finite]
    form = clause.conjugated(clause.base(clause.finite), clause.tense)
    # A verb may have two past forms, and "learnt" should not turn into "learned".
    if form == normalize_word(finite.text) or (
        clause.tense == "past" and form not in ("was", "were")
    ):
        return group_words(words)
    ending = negation_suffix(finite.text)
    ending = " not" if ending and form == "am" else ending
    words[clause.finite] = finite._replace(text=form + ending)
    return match_capitalization(clause.words, words)


def change_tense(phrases: Sequence[Phrase], tense: str) -> list[Phrase] | None:
    """The sentence in one of `TENSES`, or None if it has no tense to change."""
    if tense not in TENSES:
        raise ValueError(f"tense must be one of {', '.join(TENSES)}, not {tense!r}")
    clause = MainClause(_expand_contractions(phrases))
    if clause.tense in (None, tense):
        return None if clause.tense is None else group_words(words_of(phrases))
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
    return match_capitalization(clause.words, words)


def change_polarity(phrases: Sequence[Phrase], negative: bool) -> list[Phrase] | None:
    """The sentence with "not" added or its negation removed; None if it has no finite verb."""
    clause = MainClause(_expand_contractions(phrases))
    if bool(clause.negations) == negative:
        return group_words(words_of(phrases))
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
    return match_capitalization(clause.words, words)


def inflect_like_main_verb(verb: str, phrases: Sequence[Phrase]) -> str:
    """A verb, maybe with a particle, inflected like the sentence's main verb.

    One that is given in the past stays so, unless it follows an auxiliary.
    """
    clause = MainClause(words_of(phrases))
    first, space, particle = verb.partition(" ")
    base, given = verb_lemma_and_tag(first.lower())
    if not clause.verbs or (given == "VBD" and len(clause.verbs) == 1):
        return verb
    main = clause.verbs[-1]
    tag = verb_lemma_and_tag(normalize_word(clause.words[main].text))[1]
    if len(clause.verbs) > 1:
        takes_participle = clause.base(clause.verbs[-2]) in ("be", "have")
        takes_participle &= clause.plain[main - 1] != "to"
        tag = "VB" if not takes_participle else "VBG" if tag == "VBG" else "VBN"
    is_finite = len(clause.verbs) == 1 and clause.tense
    form = clause.conjugated(base, clause.tense or "") if is_finite else inflect(base, tag)
    capital = first[:1].isupper() or (main == 0 and clause.words[0].text[0].isupper())
    return (form.capitalize() if capital else form) + space + particle


def grammar_errors(phrases: Sequence[Phrase]) -> list[str]:
    """What is amiss with the main clause's verbs, for a plain statement or question."""
    clause = MainClause(_expand_contractions(phrases))
    if not clause.verbs:
        return ["it has no verb"]
    finite, plain = clause.finite, clause.plain
    has_auxiliary, has_not = clause.is_auxiliary(finite), "not" in plain[: clause.verbs[-1] + 2]
    has_do = has_auxiliary and clause.base(finite) == "do"
    bare = clause.verbs[1:2] if has_do or plain[finite] in MODALS else []
    asks = any("?" in word for word in plain)
    found = {
        "its verb does not agree with its subject": agree_with_subject(phrases)
        != group_words(words_of(phrases)),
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


def _expand_contractions(phrases: Sequence[Phrase]) -> list[Word]:
    """The words, with "won't" and "wo n't" as "will not", and "not" after an inverted subject."""
    original = MainClause(words_of(phrases))
    words, at = list(original.words), original.finite
    if not original.verbs:
        return words
    full, is_joined = original.plain[at], negation_suffix(words[at].text)
    role = "V" if words[at].role == "V" else "ARGM-MOD" if full in MODALS else "O"
    text = full.capitalize() if words[at].text[0].isupper() else full
    words[at] = words[at]._replace(role=role, text=text)
    if is_joined:
        words.insert(original.after_finite, _NOT)
    elif original.plain[at + 1 : at + 2] == ["not"] and not is_argument(words[at + 1].role):
        words.insert(original.after_finite, _NOT)
        del words[at + 1 + (not original.is_inverted)]
    return words


def other_finite_verbs(clause: MainClause, *, subordinate: bool) -> list[str]:
    """The words that may be finite verbs coordinated with the main one, or subordinate to it.

    They are found from word lists alone. Subordinate clauses count only if `subordinate` is true.
    """
    found: list[str] = []
    main = verb_lemma_and_tag(clause.plain[clause.finite])[1] if clause.verbs else ""
    has_auxiliary = len(clause.verbs) > 1

    def role_of(place: int) -> str | None:
        return None if place in clause.verbs else clause.words[place].role

    for role, run in itertools.groupby(range(len(clause.words)), role_of):
        places = list(run)
        text = " ".join(clause.words[place].text for place in places)
        words = [normalize_word(word) for word in split_words(text)]
        if role == "O":
            # In "was baked and eaten", one auxiliary serves both verbs.
            shared = verb_lemma_and_tag(clause.plain[clause.verbs[-1]])[1] if has_auxiliary else ""
            is_after = bool(clause.verbs) and places[0] > clause.verbs[-1]
            is_passive = is_after and shared in ("VBD", "VBN")
            found += [x for x in _possibly_finite(words) if not (is_passive and _is_participle(x))]
        elif role and role != "V":
            found += _coordinated_verbs(words, main)
            found += _subordinate_verbs(words, not is_argument(role)) if subordinate else []
    return found


def _possibly_finite(words: Sequence[str]) -> Iterator[str]:
    for before, word in itertools.pairwise(["", *words]):
        if word in _ALWAYS_FINITE:
            yield word
        elif before == "to" or before in _DETERMINERS or word in PREPOSITIONS or word == "be":
            continue
        elif (lexicon_lemmas(word, "VB") or word.endswith("ed")) and _verb_tag(word) not in (
            "VBG",
            "VBN",
        ):
            yield word


def _coordinated_verbs(words: Sequence[str], main_tag: str) -> Iterator[str]:
    """Inside a phrase, "and" mostly joins nouns: a verb has an object, or cannot be a noun."""
    triples = zip(words, words[1:], [*words[2:], ""], strict=False)
    for at, (link, word, after) in enumerate(triples):
        if not _CLAUSE_OPENERS.isdisjoint(words[:at]) or "to" in words[:at]:
            return  # any verb from here on may be that clause's
        is_only_verb = not any(lexicon_lemmas(word, tag) for tag in ("NN", "JJ", "RB"))
        is_alike = word in _possibly_finite([word]) and _verb_tag(word) == main_tag
        has_object = after in _OBJECT_OPENERS or (after in PREPOSITIONS - {"of"} and link != ",")
        if link in _COORDINATORS and (
            word in _ALWAYS_FINITE or (is_alike and (is_only_verb or has_object))
        ):
            yield word


def _subordinate_verbs(words: Sequence[str], is_modifier: bool) -> list[str]:
    opening = next((i for i, word in enumerate(words) if word in _CLAUSE_OPENERS), len(words))
    opening = 0 if is_modifier and words[0] == "as" else opening  # as an argument, it is no clause
    sure = [
        word
        for word in _possibly_finite(words)
        if word in _ALWAYS_FINITE or (_verb_tag(word) == "VBZ" and not lexicon_lemmas(word, "NN"))
    ]
    # After a conjunction, a subject comes first: "after lunch" has no verb.
    start = opening + 1 + _SUBJECTS.isdisjoint(words[opening : opening + 1])
    is_article = not _DETERMINERS.isdisjoint(words[start - 1 : start])
    return sure or list(_possibly_finite(words[start + is_article :]))[:1]


def _is_participle(word: str) -> bool:
    return word not in _ALWAYS_FINITE and _verb_tag(word) == "VBD" and word.endswith("ed")


def _verb_tag(word: str) -> str:
    return verb_lemma_and_tag(word)[1]
