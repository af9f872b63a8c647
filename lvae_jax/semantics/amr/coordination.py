"""Conjuncts, joined under one concept."""

from collections.abc import Sequence

from lvae_jax.semantics.amr.adjuncts import is_negation, modify, negate
from lvae_jax.semantics.amr.draft import Concept
from lvae_jax.semantics.amr.phrases import Meaning, Phrase

_CONCEPTS = {"or": "or", "nor": "or", "but": "contrast-01", "yet": "contrast-01", "so": "cause-01"}
_OPENERS = frozenset({"neither", "either", "both", ""})  # the "not" of "not only" has no lemma
_DENYING = frozenset({"nor", "not", "rather", "instead"})
_FIRST_ARGUMENT = {"contrast-01": 1, "cause-01": 0}


def with_conjuncts_joined(children: Sequence[Phrase]) -> list[Phrase]:
    """The children, with one phrase in place of each list of conjuncts."""
    done: list[Phrase] = []
    waiting = list(reversed(children))
    while waiting:
        child = waiting.pop()
        link = [leaf.lemma for leaf in child.leaves] if child.is_a("CC", "CONJP") else []
        left = _last_conjuncts(done) if link and link[0] not in _OPENERS else []
        right = _next_conjunct(waiting, left[-1]) if left else None
        if left and right is None and waiting and is_negation(waiting[-1]):
            right = _opposite(waiting.pop(), left[-1])
        elif right is None:
            done.append(child)
            continue
        else:
            skipped = waiting[waiting.index(right) + 1 :]
            waiting.remove(right)
            for negation in filter(is_negation, skipped):  # "tea but not coffee"
                waiting.remove(negation)
                modify(_top_of(right), [negation])
        name = _CONCEPTS.get(link[0], "and")
        # "Neither" or "no" denies all of "A nor B", but "nor" alone denies the clause after it.
        if link == ["nor"] and right.is_a("S") and not any(map(is_negation, done)):
            name = "and"
        if name != "or" and not _DENYING.isdisjoint(link):
            negate(_top_of(right))
        place = done.index(left[0])
        if link[0] == "but" and place and is_negation(done[place - 1]):  # "not tea but coffee"
            place -= 1
            modify(_top_of(left[0]), [done.pop(place)])
        done[place:] = [joined(name, [*left, right]), *(x for x in done[place:] if x not in left)]
    return done


def with_contrasts_negated(children: Sequence[Phrase]) -> list[Phrase]:
    """In "tea, not coffee", the negation goes to the phrase after it, and leaves the list."""
    kept = list(children)
    for before, negation, after in zip(children, children[1:], children[2:], strict=False):
        if before.is_a(",", ":") and is_negation(negation) and after.meaning:
            modify(after.meaning.top, [negation])
            kept.remove(negation)
    return kept


def _opposite(negation: Phrase, other: Phrase) -> Phrase:
    """The "not" of "ready or not" stands for the other conjunct, negated."""
    concept = Concept(_top_of(other).name, _top_of(other).subject_role)
    if _top_of(other).is_constant:
        concept = Concept("numerical-quantity").set("quant", concept.name)
    modify(concept, [negation])
    return Phrase(other.label, negation.start, negation.end, meaning=Meaning.of(concept))


def _last_conjuncts(phrases: Sequence[Phrase]) -> list[Phrase]:
    """The last phrase, and those of its kind that commas chain to it."""
    found: list[Phrase] = []
    separated = True
    for phrase in reversed(phrases):
        if not phrase.meaning or phrase.is_a("CONJP") or (found and is_negation(phrase)):
            separated |= phrase.is_a(",", ":")
        elif found and not (separated and _alike(phrase, found[-1])):
            break
        else:
            found.append(phrase)
            separated = False
    return found[::-1]


def _next_conjunct(reversed_rest: Sequence[Phrase], left: Phrase) -> Phrase | None:
    nearby = [x for x in reversed_rest[:-6:-1] if x.meaning and not is_negation(x)]
    return next((x for x in nearby if _alike(x, left)), nearby[0] if nearby else None)


def _alike(one: Phrase, other: Phrase) -> bool:
    return one.label[:2] == other.label[:2]


def joined(name: str, conjuncts: Sequence[Phrase]) -> Phrase:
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
            operands = [_top_of(joined("and", conjuncts[:-1])), operands[-1]]
        for number, operand in enumerate(operands, start):
            top.add(f"{prefix}{number}", operand)
    heads = tuple(head for meaning in meanings for head in meaning.heads)
    phrase = Phrase(conjuncts[0].label, conjuncts[0].start, conjuncts[-1].end)
    phrase.meaning = Meaning(top, heads, meanings[0].role)
    return phrase


def _top_of(phrase: Phrase) -> Concept:
    assert phrase.meaning
    return phrase.meaning.top
