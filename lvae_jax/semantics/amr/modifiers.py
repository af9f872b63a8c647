"""Modifiers and coordination: negation, prepositional phrases, dependent clauses and conjuncts."""

from collections.abc import Iterable, Sequence

from lvae_jax.semantics.amr.constituents import Constituent, Subgraph, first_labelled, head_of
from lvae_jax.semantics.amr.graph import Concept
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
_KEPT_AS_CONCEPTS = word_table(
    op1="before after until under near above below behind beside between among around outside"
)
_EXCLAMATIONS = ("oh", "ah", "uh", "um")
_TIMES = ("date-entity", "temporal-quantity", "time", "moment", "day", "week", "month", "year")
_RELATIVE_GAPS = {"where": "location", "when": "time", "why": "purpose", "how": "manner"}

_CONCEPTS = {"or": "or", "nor": "or", "but": "contrast-01", "yet": "contrast-01", "so": "cause-01"}
_CORRELATIVES = frozenset({"neither", "either", "both", ""})  # the "not" of "not only" has no lemma
_NEGATING = frozenset({"nor", "not", "rather", "instead"})
_FIRST_ARGUMENT = {"contrast-01": 1, "cause-01": 0}


def is_time(meaning: Subgraph) -> bool:
    return meaning.role == "time" or meaning.top.name in _TIMES


def is_negation(phrase: Constituent) -> bool:
    leaf = phrase.first_leaf
    if phrase.end - phrase.start != 1:
        return False
    is_answer = leaf.lemma == "no" and not leaf.is_a("RB", "DT")
    return leaf.lemma in ("not", "never", "no", "neither", "nor") and not is_answer


def negate(concept: Concept, word: str = "") -> None:
    """Marks the concept as negative. "Never does not" negates twice, but "never, never" once."""
    own = [edge for edge in concept.edges if edge.role == "polarity"]
    has_never = any(edge.target.name == "ever" for edge in concept.edges)
    if own and (word == "not" or (word == "never" and not has_never)):
        concept.edges.remove(own[0])
        concept.add("ARG1-of", Concept("have-polarity-91").set("ARG2", "-").set("polarity", "-"))
    else:
        concept.set("polarity", "-")


def with_negated_link(children: Sequence[Constituent], meaning: Subgraph | None) -> Subgraph | None:
    """Negates the linking word, as in "not on a leash" and "not because it rained"."""
    rest = [child for child in children if not is_negation(child)]
    if not meaning or not rest or len(rest) == len(children) or meaning.top.has("polarity"):
        return meaning
    link = rest[0].first_leaf
    if link.lemma.isalpha() and link.is_a("IN", "TO", "WRB") and link.lemma != meaning.top.name:
        role = meaning.role or (rest[0].meaning.role if rest[0].meaning else "")
        meaning = Subgraph.of(Concept(link.lemma).add("op1", meaning.top), role)
    negate(meaning.top)
    return meaning


def attach_modifiers(
    concept: Concept, modifiers: Iterable[Constituent], default: str = "mod"
) -> None:
    for phrase in modifiers:
        if is_negation(phrase):
            negate(concept, phrase.first_leaf.lemma)
            if phrase.first_leaf.lemma != "never":
                continue
        if phrase.meaning and phrase.meaning.top.name == "please":
            concept.set("polite", "+")
        elif phrase.meaning and phrase.meaning.top.name not in _EXCLAMATIONS:
            concept.add(phrase.meaning.role or default, phrase.meaning.top)


def plain_phrase(children: Sequence[Constituent]) -> Subgraph | None:
    """An adjective or adverb phrase, or one of a kind without a rule of its own."""
    words = [child for child in children if not child.children and not is_negation(child)]
    head = first_labelled(reversed(words), "JJ", "VB") or first_labelled(children, "ADJP", "S")
    head = head or first_labelled(reversed(words), "") or head_of(children, ("NP", "VP", "FRAG"))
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
    attach_modifiers(head.meaning.anchor, (child for child in children if child is not head))
    return head.meaning


def prepositional_phrase(phrase: Constituent, children: Sequence[Constituent]) -> Subgraph | None:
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
    attach_modifiers(meaning.top, others)
    return meaning


def subordinate_clause(phrase: Constituent, children: Sequence[Constituent]) -> Subgraph | None:
    body = first_labelled(children, "S")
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
        return Subgraph.of(thing.add(f"{gap_role(phrase, body.meaning)}-of", body.meaning.anchor))
    attach_modifiers(body.meaning.anchor, (x for x in children if x.is_a("ADVP") and x is not body))
    return _introduced_by(word, body.meaning, role)


def _introduced_by(word: str, meaning: Subgraph, role: str) -> Subgraph:
    if word in _KEPT_AS_CONCEPTS:
        return Subgraph.of(Concept(word).add("op1", meaning.top), role)
    if word in ("without", "unless"):
        meaning.top.set("polarity", "-")
    return meaning.as_role(role)


def is_relative(phrase: Constituent) -> bool:
    if not phrase.parent or not phrase.parent.is_a("NP") or phrase is phrase.parent.children[0]:
        return False
    cues = [child.lemma for child in phrase.children if child.is_a("IN")]
    return phrase.is_a("VP", "RRC") or (phrase.is_a("S") and not cues)


def gap_role(clause: Constituent, meaning: Subgraph) -> str:
    """The role that is missing from a relative clause or a participle."""
    cue = clause.first_leaf
    if cue.is_a("WRB"):
        return _RELATIVE_GAPS.get(cue.lemma, "time")
    verb = meaning.heads[0]
    return "ARG1" if verb.has(verb.subject_role) else verb.subject_role


def join_conjuncts(children: Sequence[Constituent]) -> list[Constituent]:
    """The children, with one phrase in place of each list of conjuncts."""
    done: list[Constituent] = []
    waiting = list(reversed(children))
    while waiting:
        child = waiting.pop()
        link = [leaf.lemma for leaf in child.leaves] if child.is_a("CC", "CONJP") else []
        left = _last_conjuncts(done) if link and link[0] not in _CORRELATIVES else []
        right = _next_conjunct(waiting, left[-1]) if left else None
        if left and right is None and waiting and is_negation(waiting[-1]):
            right = _negated_copy(waiting.pop(), left[-1])
        elif right is None:
            done.append(child)
            continue
        else:
            skipped = waiting[waiting.index(right) + 1 :]
            waiting.remove(right)
            for negation in filter(is_negation, skipped):  # "tea but not coffee"
                waiting.remove(negation)
                attach_modifiers(_top_of(right), [negation])
        name = _CONCEPTS.get(link[0], "and")
        # "Neither" or "no" denies all of "A nor B", but "nor" alone denies the clause after it.
        if link == ["nor"] and right.is_a("S") and not any(map(is_negation, done)):
            name = "and"
        if name != "or" and not _NEGATING.isdisjoint(link):
            negate(_top_of(right))
        place = done.index(left[0])
        if link[0] == "but" and place and is_negation(done[place - 1]):  # "not tea but coffee"
            place -= 1
            attach_modifiers(_top_of(left[0]), [done.pop(place)])
        done[place:] = [conjoin(name, [*left, right]), *(x for x in done[place:] if x not in left)]
    return done


def negate_contrasts(children: Sequence[Constituent]) -> list[Constituent]:
    """In "tea, not coffee", the negation goes to the phrase after it, and leaves the list."""
    kept = list(children)
    for before, negation, after in zip(children, children[1:], children[2:], strict=False):
        if before.is_a(",", ":") and is_negation(negation) and after.meaning:
            attach_modifiers(after.meaning.top, [negation])
            kept.remove(negation)
    return kept


def _negated_copy(negation: Constituent, other: Constituent) -> Constituent:
    """The "not" of "ready or not" stands for the other conjunct, negated."""
    concept = Concept(_top_of(other).name, _top_of(other).subject_role)
    if _top_of(other).is_constant:
        concept = Concept("numerical-quantity").set("quant", concept.name)
    attach_modifiers(concept, [negation])
    return Constituent(other.label, negation.start, negation.end, meaning=Subgraph.of(concept))


def _last_conjuncts(phrases: Sequence[Constituent]) -> list[Constituent]:
    """The last phrase, and those of its kind that commas chain to it."""
    found: list[Constituent] = []
    separated = True
    for phrase in reversed(phrases):
        if not phrase.meaning or phrase.is_a("CONJP") or (found and is_negation(phrase)):
            separated |= phrase.is_a(",", ":")
        elif found and not (separated and _same_category(phrase, found[-1])):
            break
        else:
            found.append(phrase)
            separated = False
    return found[::-1]


def _next_conjunct(reversed_rest: Sequence[Constituent], left: Constituent) -> Constituent | None:
    nearby = [x for x in reversed_rest[:-6:-1] if x.meaning and not is_negation(x)]
    return next((x for x in nearby if _same_category(x, left)), nearby[0] if nearby else None)


def _same_category(one: Constituent, other: Constituent) -> bool:
    return one.label[:2] == other.label[:2]


def conjoin(name: str, conjuncts: Sequence[Constituent]) -> Constituent:
    """A phrase of the first conjunct's kind, whose concept has every conjunct as an operand."""
    meanings = [phrase.meaning for phrase in conjuncts if phrase.meaning]
    top = meanings[0].top
    if name == "and" == top.name and not conjuncts[0].word and not conjuncts[0].children:
        top.add(f"op{len(top.edges) + 1}", meanings[1].top)  # "a and b and c" is one list
    else:
        top, start = Concept(name), _FIRST_ARGUMENT.get(name, 1)
        prefix = "ARG" if name in _FIRST_ARGUMENT else "snt" if name == "multi-sentence" else "op"
        operands = [meaning.top for meaning in meanings]
        if prefix == "ARG" and len(operands) > 2:
            operands = [_top_of(conjoin("and", conjuncts[:-1])), operands[-1]]
        for number, operand in enumerate(operands, start):
            top.add(f"{prefix}{number}", operand)
    heads = tuple(head for meaning in meanings for head in meaning.heads)
    phrase = Constituent(conjuncts[0].label, conjuncts[0].start, conjuncts[-1].end)
    phrase.meaning = Subgraph(top, heads, meanings[0].role)
    return phrase


def _top_of(phrase: Constituent) -> Concept:
    assert phrase.meaning
    return phrase.meaning.top
