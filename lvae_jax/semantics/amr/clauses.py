"""Clauses and verb phrases: subjects, objects, auxiliaries, modals and the copula."""

from collections.abc import Sequence

from lvae_jax.semantics.amr.adjuncts import is_negation, is_time, modify, plain_phrase
from lvae_jax.semantics.amr.coordination import joined
from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.phrases import Meaning, Phrase, first, head_of
from lvae_jax.semantics.words import word_table

_MODALS = word_table(
    possible_01="can could may might", obligate_01="must", recommend_01="should ought"
)
_RELATIONS = {"location": "be-located-at-91", "likeness": "resemble-01"}
_AUXILIARIES = frozenset({"be", "have", "do", "get"})


def clause(phrase: Phrase, children: Sequence[Phrase]) -> Meaning | None:
    """A sentence or a verb phrase. Its arguments get the roles that their places suggest."""
    children = _with_listed_verbs_joined(phrase, children)
    verb = next((child for child in children if child.is_a("VB")), None)
    inner = first(children, "VP")
    subject = None if phrase.is_a("VP") else _subject(children)
    if inner and (not verb or verb.lemma in _AUXILIARIES):
        head: Phrase | None = inner
        if verb:
            verb.meaning = None
    elif verb:
        head = _predicate(verb, children, subject)
    elif sentences := _sentences_in_a_row(children):
        head, children = sentences
        subject = None
    else:
        head = first([x for x in children if x is not subject], "ADJP", "NP", "SQ", "S", "FRAG")
    if not head or not head.meaning:
        return _bare_modal(children) or plain_phrase(children)
    meaning = head.meaning
    if verb and verb is not head and verb.lemma == "be" and head is not inner:
        verb.meaning, verb.is_copula = meaning, True
    if subject and subject is not head and subject.meaning:
        for concept in meaning.heads:
            concept.add(concept.subject_role, subject.meaning.top)
    rest = [child for child in children if child not in (head, verb, subject)]
    if head is verb:
        _name_the_verb(phrase, verb, meaning, rest)
    negations = [child for child in rest if is_negation(child)]
    for child in rest:
        if child not in negations:
            _attach(meaning, child, is_complement=head is verb or child.is_a("S", "WH"))
    return _with_modal(meaning, children, negations).as_role("")


def _bare_modal(children: Sequence[Phrase]) -> Meaning | None:
    """In "I cannot" the verb is left out, and "do" stands for it."""
    if not any(x.is_a("MD") for x in children) or not any(map(is_negation, children)):
        return None
    meaning = Meaning.of(Concept("do-02", subject_role="ARG0"))
    modify(meaning.top, (child for child in children if not is_negation(child)))
    return _with_modal(meaning, children, [child for child in children if is_negation(child)])


def _with_listed_verbs_joined(phrase: Phrase, children: Sequence[Phrase]) -> Sequence[Phrase]:
    """Verb phrases with only commas between them are conjuncts too."""
    spoken = [child for child in children if child.meaning]
    is_list = phrase.is_a("VP") and len(spoken) > 1 and all(x.is_a("VP") for x in spoken)
    return [joined("and", spoken)] if is_list else children


def _subject(children: Sequence[Phrase]) -> Phrase | None:
    predicate = first(children, "VP")
    nouns = [child for child in children if child.is_a("NP")]
    before = [noun for noun in nouns if predicate and noun.start < predicate.start]
    if before:
        return before[-1]
    if nouns or not predicate:
        return nouns[0] if nouns else None
    earlier = children[children.index(predicate) - 1 : children.index(predicate)]
    return first(earlier, "S")  # "to fly is easy"


def _predicate(verb: Phrase, children: Sequence[Phrase], subject: Phrase | None) -> Phrase | None:
    """The verb, unless it only introduces the phrase that says something."""
    after = [
        x for x in children if x.start > verb.start and x is not subject and not is_negation(x)
    ]
    infinitive = next((x for x in after if x.label == "S" and x.first_leaf.is_a("TO")), None)
    if infinitive and infinitive.meaning and after[0] is infinitive:
        if verb.lemma == "have":
            infinitive.meaning = _under_modal("obligate-01", infinitive.meaning)
        if verb.lemma == "have" or verb.word.lower() in ("going", "gon", "used"):
            verb.meaning = None
            return infinitive
    if verb.lemma != "be":
        return verb
    complement = (
        first(after, "ADJP", "JJ", "NP", "UCP") or first(after, "PP") or head_of(after, ("S",))
    )
    if not complement or not complement.meaning:
        return verb
    if name := _RELATIONS.get(complement.meaning.role):
        relation = Concept(name, subject_role="ARG1").add("ARG2", complement.meaning.top)
        complement.meaning = Meaning.of(relation)
    elif complement.is_a("NP", "S", "PP"):
        complement.meaning = Meaning.of(complement.meaning.top)
        complement.meaning.top.subject_role = "domain"
    return complement


def _sentences_in_a_row(children: Sequence[Phrase]) -> tuple[Phrase, list[Phrase]] | None:
    """Clauses with only punctuation between them as one phrase, and the other children."""
    sentences = [x for x in children if x.meaning and x.is_a("S", "FRAG") and x.label != "SBAR"]
    if len(sentences) < 2:
        return None
    between = [x for x in children if sentences[0].start < x.start < sentences[1].start]
    speech = sentences[0].meaning
    if (
        speech
        and any(x.word == ":" for x in between)
        and speech.anchor.subject_role == "ARG0"
        and not speech.anchor.has("ARG1")
    ):
        return sentences[0], [child for child in children if child is not sentences[0]]
    stops = any(x.is_a(".") and x.start < sentences[-1].start for x in children)
    whole = joined("multi-sentence" if stops else "and", sentences)
    return whole, [child for child in children if child not in sentences]


def _name_the_verb(phrase: Phrase, verb: Phrase, meaning: Meaning, rest: list[Phrase]) -> None:
    """Joins a particle to the verb's name, and notes a passive."""
    particle = first(rest, "PRT")
    if particle and particle.first_leaf.lemma.isalpha() and verb.word and verb.lemma.isalpha():
        meaning.top.name = f"{verb.lemma}-{particle.first_leaf.lemma}-01"
        particle.meaning = particle.first_leaf.meaning = None
    if verb.is_a("VBN") and not _follows_have(phrase):
        for concept in meaning.heads:
            concept.subject_role = "ARG1"


def _follows_have(phrase: Phrase) -> bool:
    above = phrase.parent
    if above and above.is_a("VP") and not any(child.is_a("VB") for child in above.children):
        above = above.parent  # a conjunct
    return above is not None and any(child.lemma == "have" for child in above.children)


def _attach(meaning: Meaning, child: Phrase, *, is_complement: bool) -> None:
    if not child.meaning:
        return
    verb = meaning.heads[0]
    if child.is_a("NP") and is_time(child.meaning):
        meaning.anchor.add("time", child.meaning.top)
    elif child.first_leaf.lemma == "by" and verb.subject_role == "ARG1":
        meaning.anchor.add("ARG0", child.meaning.top)
    elif is_complement and child.is_a("NP", "S", "ADJP", "WHNP") and not child.meaning.role:
        for concept in meaning.heads:
            is_taken = concept.has("ARG1") or concept.subject_role == "ARG1"
            is_verb = concept.subject_role != "domain"
            role = ("ARG2" if is_taken else "ARG1") if is_verb else "mod"
            if child.is_a("WHNP") and not concept.has(concept.subject_role):
                role = concept.subject_role
            concept.add(role, child.meaning.top)
    else:
        modify(meaning.anchor, [child])


def _with_modal(meaning: Meaning, children: Sequence[Phrase], negations: list[Phrase]) -> Meaning:
    modal = next((_MODALS[x.lemma] for x in children if x.is_a("MD") and x.lemma in _MODALS), None)
    outer = _under_modal(modal, meaning) if modal else meaning
    # "cannot go" denies the possibility, but "must not go" and "may not go" deny the going.
    denies_modal = not modal or any(child.lemma in ("can", "could") for child in children)
    modify(outer.top if denies_modal else meaning.top, negations)
    return outer


def _under_modal(name: str, meaning: Meaning) -> Meaning:
    return Meaning(
        meaning.top.under(name, "ARG2" if name == "obligate-01" else "ARG1"), meaning.heads
    )
