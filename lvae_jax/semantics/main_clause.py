"""Where a sentence's main verbs, subject and negation are, from the roles of its words."""

import re

from lvae_jax.semantics.morphology import inflect, lemma, listed_lemmas
from lvae_jax.semantics.number import PREPOSITIONS, number_of
from lvae_jax.semantics.phrases import Word
from lvae_jax.semantics.words import NEGATED_STEMS, plain_marks

MODALS = {"will", "shall", "can", "could", "may", "might", "must", "should", "would", "ought"}
_AUXILIARIES = {"be", "have", "do"}
_CLIPPED = {"wo": "will", "'ll": "will", "ca": "can", "sha": "shall", "'d": "would"}
_CLIPPED |= {"'s": "is", "'re": "are", "'m": "am", "'ve": "have", "n't": "not", "nt": "not"}
_AFTER_STEM = "|".join(f"(?<=^{stem})" for stem in NEGATED_STEMS.split())
_JOINED_NOT = re.compile(rf"(?<=\w)n't$|(?<=^can)not$|(?:{_AFTER_STEM})nt$", re.I)
# The tables list these as dictionary forms, but they are nearly always the past of another verb.
_USUALLY_PAST = {"found", "saw", "fell", "felt", "bore", "bound", "ground", "wound", "consisted"}


class MainClause:
    """Where the verbs and the subject are. `subject` counts phrases; other indices count words."""

    def __init__(self, words: list[Word]) -> None:
        self.words, self.plain = words, [plain_form(word.text) for word in words]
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
        return verb_reading(self.plain[i])[0]

    def is_auxiliary(self, i: int) -> bool:
        """Whether the verb takes "not" and inverts without the help of "do"."""
        return i != self.verbs[-1] or self.base(i) == "be" or self.plain[i] in MODALS

    def conjugated(self, base: str, tense: str) -> str:
        """The past or present form that agrees with the subject, or else with the finite verb."""
        finite = self.plain[self.finite]
        looks_plural = finite not in MODALS and verb_reading(finite)[1] in ("VB", "VBP")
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
        tag = verb_reading(word)[1]
        if tag != "VB":
            return {"VBD": "past", "VBZ": "present", "VBP": "present"}.get(tag)
        if word == "be" or self.subject is None:
            return None
        is_third_person = number_of(self.subject_text) == "singular" and self.subject_text != "i"
        return "past" if is_third_person and inflect(word, "VBD") == word else "present"

    @property
    def negations(self) -> list[int]:
        """A "not" with no role counts only beside the verbs: elsewhere it is another clause's."""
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
            if latest in MODALS or latest == "were" or verb_reading(latest)[1] in ("VBZ", "VBP"):
                break
            if role not in ("O", "ARGM-MOD") and not joined_not(self.words[i].text):
                continue
            if word in MODALS or self.base(i) in _AUXILIARIES:
                chain.insert(0, i)
            elif word not in ("not", "there") and not listed_lemmas(word, "RB"):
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


def joined_not(word: str) -> str:
    """The "n't" that ends the word, as it was typed, or else nothing."""
    match = _JOINED_NOT.search(plain_marks(word))
    return word[match.start() :] if match else ""


def plain_form(word: str) -> str:
    """In lower case, in full and without a joined negation: "Won't" gives "will"."""
    stem = _JOINED_NOT.sub("", plain_marks(word).lower())
    return _CLIPPED.get(stem, stem)


def verb_reading(word: str) -> tuple[str, str]:
    """The likeliest dictionary form and Penn tag of a verb. Past forms count as VBD."""
    lemmas = listed_lemmas(word, "VB")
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
