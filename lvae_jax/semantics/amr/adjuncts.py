"""Prepositional phrases, subordinate and relative clauses, and other modifiers."""

from collections.abc import Iterable, Sequence

from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.phrases import Meaning, Phrase, first, head_of
from lvae_jax.semantics.words import word_table

_PREPOSITIONS = word_table(
    location="in on at under near above below behind beside between among around over inside "
    "outside beneath within upon",
    time="before after during until till since",
    source="from out off",
    destination="to into onto",
    direction="toward towards",
    path="through along across via",
    topic="about regarding concerning",
    purpose="for",
    accompanier="with",
    manner="by without",
    poss="of",
    cause="because due",
    concession="despite",
    likeness="like",
    compared_to="than",
)
_SUBORDINATORS = word_table(
    condition="if unless",
    cause="because since for",
    concession="although though whereas",
    time="when while as before after until till once whenever",
    purpose="so in",
    likeness="like",
    compared_to="than",
)
# These say more than their role does, so they stay as concepts.
_KEPT = word_table(
    op1="before after until under near above below behind beside between among around outside"
)
_EXCLAMATIONS = ("oh", "ah", "uh", "um")
_TIMES = ("date-entity", "temporal-quantity", "time", "moment", "day", "week", "month", "year")
_RELATIVE_GAPS = {"where": "location", "when": "time", "why": "purpose", "how": "manner"}


def is_time(meaning: Meaning) -> bool:
    return meaning.role == "time" or meaning.top.name in _TIMES


def is_negation(phrase: Phrase) -> bool:
    leaf = phrase.first_leaf
    if phrase.end - phrase.start != 1:
        return False
    is_answer = leaf.lemma == "no" and not leaf.is_a("RB", "DT")
    return leaf.lemma in ("not", "never", "no", "neither", "nor") and not is_answer


def negate(concept: Concept, word: str = "") -> None:
    """The second negation of "never does not" denies the first. That of "never, never" does not."""
    own = [edge for edge in concept.edges if edge.role == "polarity"]
    has_never = any(edge.target.name == "ever" for edge in concept.edges)
    if own and (word == "not" or (word == "never" and not has_never)):
        concept.edges.remove(own[0])
        concept.add("ARG1-of", Concept("have-polarity-91").set("ARG2", "-").set("polarity", "-"))
    else:
        concept.set("polarity", "-")


def with_negated_link(children: Sequence[Phrase], meaning: Meaning | None) -> Meaning | None:
    """In "not on a leash" and "not because it rained", it is the first word that is denied."""
    rest = [child for child in children if not is_negation(child)]
    if not meaning or not rest or len(rest) == len(children) or meaning.top.has("polarity"):
        return meaning
    link = rest[0].first_leaf
    if link.lemma.isalpha() and link.is_a("IN", "TO", "WRB") and link.lemma != meaning.top.name:
        role = meaning.role or (rest[0].meaning.role if rest[0].meaning else "")
        meaning = Meaning.of(Concept(link.lemma).add("op1", meaning.top), role)
    negate(meaning.top)
    return meaning


def modify(concept: Concept, modifiers: Iterable[Phrase], default: str = "mod") -> None:
    for phrase in modifiers:
        if is_negation(phrase):
            negate(concept, phrase.first_leaf.lemma)
            if phrase.first_leaf.lemma != "never":
                continue
        if phrase.meaning and phrase.meaning.top.name == "please":
            concept.set("polite", "+")
        elif phrase.meaning and phrase.meaning.top.name not in _EXCLAMATIONS:
            concept.add(phrase.meaning.role or default, phrase.meaning.top)


def plain_phrase(children: Sequence[Phrase]) -> Meaning | None:
    """An adjective or adverb phrase, or one of a kind without a rule of its own."""
    words = [child for child in children if not child.children and not is_negation(child)]
    head = first(reversed(words), "JJ", "VB") or first(children, "ADJP", "S")
    head = head or first(reversed(words), "") or head_of(children, ("NP", "VP", "FRAG"))
    if not head or not head.meaning:
        return None
    for child in children:
        if (
            child.meaning
            and child.meaning.role == "manner"
            and child.is_a("RB", "WRB", "ADVP")
            and child is not head
            and head.is_a("JJ", "RB")
        ):
            child.meaning = child.meaning.as_role("degree")  # "truly old", "how far"
    modify(head.meaning.anchor, (child for child in children if child is not head))
    return head.meaning


def prepositional_phrase(phrase: Phrase, children: Sequence[Phrase]) -> Meaning | None:
    words = [child for child in children if child.word and not is_negation(child)]
    body = head_of([x for x in children if not x.word], ("NP", "S", "PP", "WHNP"))
    if not words or not body or not body.meaning:
        return plain_phrase(children)
    preposition = words[0].lemma
    role = _PREPOSITIONS.get(preposition, "mod")
    if is_time(body.meaning) and role in ("location", "purpose"):
        role = "duration" if preposition == "for" else "time"
    elif role == "accompanier" and not body.first_leaf.is_a("PRP", "NNP"):
        role = "mod" if phrase.parent and phrase.parent.is_a("NP") else "manner"
    elif role == "poss" and phrase.parent and phrase.parent.is_a("VP", "ADJP"):
        role = "topic"
    meaning = _introduced_by(preposition, body.meaning, role)
    others = (x for x in children if x is not body and (not x.word or x.is_a("CD", "NN")))
    modify(meaning.top, others)
    return meaning


def subordinate_clause(phrase: Phrase, children: Sequence[Phrase]) -> Meaning | None:
    body = first(children, "S")
    if not body or not body.meaning:
        return plain_phrase(children)
    cue = next((x for x in children if x.is_a("IN", "WH")), None)
    word = cue.first_leaf.lemma if cue else ""
    role = _SUBORDINATORS.get(word, "")
    if word == "as" and any(child.lemma in ("if", "though") for child in children):
        role = "likeness"
    if cue and cue.meaning and (role or is_relative(phrase)):
        cue.meaning = cue.first_leaf.meaning = None  # the word asks nothing here
    if is_relative(phrase):
        return body.meaning.as_role("")
    if cue and cue.meaning and not role:
        # A clause that stands for a thing, as in "I know what bees make".
        thing = cue.meaning.top
        if thing.name == "amr-unknown":
            thing.name = {"who": "person", "where": "location"}.get(word, "thing")
        return Meaning.of(thing.add(f"{gap_role(phrase, body.meaning)}-of", body.meaning.anchor))
    modify(body.meaning.anchor, (x for x in children if x.is_a("ADVP") and x is not body))
    return _introduced_by(word, body.meaning, role)


def _introduced_by(word: str, meaning: Meaning, role: str) -> Meaning:
    if word in _KEPT:
        return Meaning.of(Concept(word).add("op1", meaning.top), role)
    if word in ("without", "unless"):
        meaning.top.set("polarity", "-")
    return meaning.as_role(role)


def is_relative(phrase: Phrase) -> bool:
    if not phrase.parent or not phrase.parent.is_a("NP") or phrase is phrase.parent.children[0]:
        return False
    cues = [child.lemma for child in phrase.children if child.is_a("IN")]
    return phrase.is_a("VP", "RRC") or (phrase.is_a("S") and not cues)


def gap_role(clause: Phrase, meaning: Meaning) -> str:
    """The role that is missing from a relative clause or a participle."""
    cue = clause.first_leaf
    if cue.is_a("WRB"):
        return _RELATIVE_GAPS.get(cue.lemma, "time")
    verb = meaning.heads[0]
    return "ARG1" if verb.has(verb.subject_role) else verb.subject_role
